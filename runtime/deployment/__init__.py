"""A consortium on several machines: the coordinator's hub, each hospital, and the Flower links between them."""
