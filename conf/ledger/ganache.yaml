# Ganache or any Ethereum JSON-RPC node, and Kubo
name: ganache
rpc: http://127.0.0.1:8545
ipfs: http://127.0.0.1:5001
