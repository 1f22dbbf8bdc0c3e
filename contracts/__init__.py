"""The Solidity contract and its compiled artifact."""
