# The folder with the vendor's jar. ../driver-upload.yaml is a way to fill it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: landfall-driver
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 1Gi }
