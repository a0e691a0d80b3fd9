# Three shards at once, each with a sidecar in its own pod. On Compass they take turns: use ../cronjob.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - job.yaml
configMapGenerator:
  - name: landfall
    files: [landfall.toml]
