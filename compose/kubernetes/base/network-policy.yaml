# Only the coordinator reaches Flight, and only the monitoring namespace reaches the HTTP ports.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: landfall-sidecar
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: landfall-sidecar }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: landfall }
      ports: [{ port: flight }]
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: http }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: landfall
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: landfall }
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: http }]
