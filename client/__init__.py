"""A site's Flower ClientApp."""
