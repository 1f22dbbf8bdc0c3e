"""Compile the contract: `python -m hedgerow.contracts.build SOLC` rewrites the shipped artifact."""

import json
import sys
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).with_name("HedgerowLedger.sol")
ARTIFACT = SOURCE.with_suffix(".json")


def request() -> dict[str, Any]:
    """The compiler's standard JSON input."""
    return {
        "language": "Solidity",
        "sources": {SOURCE.name: {"content": SOURCE.read_text()}},
        "settings": {
            "evmVersion": "shanghai",
            "optimizer": {"enabled": True, "runs": 10_000},
            "viaIR": True,
            "metadata": {"appendCBOR": False},
            "outputSelection": {"*": {"*": ["abi", "evm.bytecode.object", "evm.deployedBytecode"]}},
        },
    }


def compiled(solc: Path) -> dict[str, Any]:
    """The ABI, the bytecode, and where the coordinator's address sits in the deployed code."""
    import solcx

    contract = solcx.compile_standard(request(), solc_binary=solc)["contracts"][SOURCE.name][SOURCE.stem]
    deployed = contract["evm"]["deployedBytecode"]
    return {
        "abi": contract["abi"],
        "bytecode": contract["evm"]["bytecode"]["object"],
        "deployedBytecode": deployed["object"],
        "coordinatorAt": [place["start"] for places in deployed["immutableReferences"].values() for place in places],
    }


if __name__ == "__main__":
    ARTIFACT.write_text(json.dumps(compiled(Path(sys.argv[1])), indent=1) + "\n")
