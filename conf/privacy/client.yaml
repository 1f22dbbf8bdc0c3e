# Noise on whole updates: hides a site's whole data set, and needs hundreds of sites
name: client
