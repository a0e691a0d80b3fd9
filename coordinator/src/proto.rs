//! The messages shared with the sidecar, generated from `proto/`.

tonic::include_proto!("landfall.v1");
