// SPDX-License-Identifier: UNLICENSED
pragma solidity 0.8.39;

/// @title The record of one federated run
/// @author Hedgerow
/// @notice Holds the coordinator, the roster of site keys, the digest of the run's terms and an ordered chain
/// of rounds. Only digests are public: models, updates and manifests are in IPFS.
/// @dev A round's CIDs are in its event and are bound into `head`, so a round writes a single storage slot.
contract HedgerowLedger {
    /// @notice The only account that may write.
    address public immutable coordinator;
    /// @notice The SHA-256 of the run's terms: its settings, the description of its data, and its members.
    bytes32 public immutable configDigest;
    /// @notice The block of the deployment, from which to search for events.
    uint256 public immutable deployedAt;
    /// @notice A hash of the terms and of every round so far.
    bytes28 public head;
    /// @notice The number of the next round. Round 0 is the initial model.
    uint32 public nextRound;
    /// @notice Whether a site's key may sign updates.
    mapping(address site => bool enrolled) public isEnrolled;

    /// @notice A round happened.
    /// @param round Its number.
    /// @param model The CID of the global model after it.
    /// @param manifest The CID of its manifest.
    event RoundRecorded(uint32 indexed round, string model, string manifest);
    /// @notice A site takes part from the next round on.
    /// @param site The address of its key.
    event SiteEnrolled(address indexed site);
    /// @notice A site takes no part from the next round on.
    /// @param site The address of its key.
    event SiteRevoked(address indexed site);

    error NotCoordinator(address caller);
    error WrongRound(uint32 given, uint32 expected);
    error EmptyCid();
    error AlreadyEnrolled(address site);
    error NotEnrolled(address site);

    modifier onlyCoordinator() {
        if (msg.sender != coordinator) revert NotCoordinator(msg.sender);
        _;
    }

    /// @notice Starts a run, with the deployer as its coordinator.
    /// @param digest The SHA-256 of the run's terms.
    constructor(bytes32 digest) {
        coordinator = msg.sender;
        configDigest = digest;
        deployedAt = block.number;
        head = bytes28(keccak256(abi.encode(block.chainid, address(this), digest)));
    }

    /// @notice Adds sites to the roster. Reverts if one is already on it.
    /// @param sites The addresses of their keys.
    function enrol(address[] calldata sites) external onlyCoordinator {
        for (uint256 i = 0; i < sites.length; ++i) {
            if (isEnrolled[sites[i]]) revert AlreadyEnrolled(sites[i]);
            isEnrolled[sites[i]] = true;
            emit SiteEnrolled(sites[i]);
        }
    }

    /// @notice Takes a site off the roster. Its earlier updates stay valid.
    /// @param site The address of its key.
    function revoke(address site) external onlyCoordinator {
        if (!isEnrolled[site]) revert NotEnrolled(site);
        isEnrolled[site] = false;
        emit SiteRevoked(site);
    }

    /// @notice Records the next round. No round can be skipped, repeated or changed.
    /// @param round Must be `nextRound`, so that a transaction sent twice counts once.
    /// @param model The CID of the global model after the round.
    /// @param manifest The CID of the round's manifest.
    function record(uint32 round, string calldata model, string calldata manifest) external onlyCoordinator {
        if (round != nextRound) revert WrongRound(round, nextRound);
        if (bytes(model).length == 0 || bytes(manifest).length == 0) revert EmptyCid();
        bytes28 linked = bytes28(keccak256(abi.encode(head, keccak256(bytes(model)), keccak256(bytes(manifest)))));
        (head, nextRound) = (linked, round + 1);
        emit RoundRecorded(round, model, manifest);
    }
}
