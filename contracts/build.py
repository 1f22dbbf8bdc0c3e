"""Compile the contract: `python -m hedgerow.contracts.build SOLC` rewrites the shipped artifact."""

import json
import sys
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).with_name("HedgerowLedger.sol")
ARTIFACT = SOURCE.with_suffix(".json")


def request() -> dict[str, Any]:
    """The compiler's standard JSON input. It also asks for what Slither reads."""
    outputs = ["abi", "devdoc", "userdoc", "evm.bytecode", "evm.deployedBytecode"]
    return {
        "language": "Solidity",
        "sources": {SOURCE.name: {"content": SOURCE.read_text()}},
        "settings": {
            "evmVersion": "shanghai",
            "optimizer": {"enabled": True, "runs": 10_000},
            "viaIR": True,
            "metadata": {"appendCBOR": False},
            "outputSelection": {"*": {"*": outputs, "": ["ast"]}},
        },
    }


def compiled(solc: Path) -> dict[str, Any]:
    """The ABI, the bytecode, and where each immutable value sits in the deployed code."""
    import solcx

    contract = solcx.compile_standard(request(), solc_binary=solc)["contracts"][SOURCE.name][SOURCE.stem]
    deployed = contract["evm"]["deployedBytecode"]
    return {
        "abi": contract["abi"],
        "bytecode": contract["evm"]["bytecode"]["object"],
        "deployedBytecode": deployed["object"],
        "immutablesAt": [[place["start"] for place in places] for places in deployed["immutableReferences"].values()],
    }


if __name__ == "__main__":
    ARTIFACT.write_text(json.dumps(compiled(Path(sys.argv[1])), indent=1) + "\n")
