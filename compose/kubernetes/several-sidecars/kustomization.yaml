# Two sidecars on one account. For more, raise the count and list each in LANDFALL_SIDECAR.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
replicas:
  - { name: landfall-sidecar, count: 2 }
configMapGenerator:
  - name: landfall-env
    behavior: merge
    literals:
      - LANDFALL_SIDECAR=grpc://landfall-sidecar-0.landfall-sidecar:47470,grpc://landfall-sidecar-1.landfall-sidecar:47470
patches:
  # Only a coordinator can keep one sidecar's logins apart from another's queries.
  - target: { kind: StatefulSet, name: landfall-sidecar }
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: { name: LANDFALL_ATTACHED_ONLY, value: "true" }
  # Pods on different nodes share the driver's folder, which takes a class such as Azure Files.
  - target: { kind: PersistentVolumeClaim, name: landfall-driver }
    patch: |-
      - { op: replace, path: /spec/accessModes, value: [ReadWriteMany] }
