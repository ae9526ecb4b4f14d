"""Files and directories on local disk or object storage: locations, locks and atomic commits."""
