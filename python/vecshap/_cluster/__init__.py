"""What `vecshap.spark` and `vecshap.dask` share."""
