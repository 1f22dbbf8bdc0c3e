"""Store, chain, manifests and signatures."""
