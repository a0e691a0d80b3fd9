# One sidecar and the config. Apply ../serve or ../cronjob, which add the coordinator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - driver.yaml
  - network-policy.yaml
  - sidecar.yaml
configMapGenerator:
  - name: landfall
    files: [landfall.toml]
  - name: landfall-env
    literals:
      - LANDFALL_CONFIG=/etc/landfall/landfall.toml
      - LANDFALL_LOG_FORMAT=json
      - LANDFALL_SIDECAR=grpc://landfall-sidecar-0.landfall-sidecar:47470
      - LANDFALL_SIDECAR_WAIT=2m
