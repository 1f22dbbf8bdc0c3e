"""Readings from devices to their site, over MQTT with a certificate at both ends. Nothing here imports torch."""
