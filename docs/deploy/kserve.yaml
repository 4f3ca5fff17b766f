# A KServe runtime for the model format "tosa". Set the image. An InferenceService's storageUri is a
# folder of graphs, each served under its file's stem: name the file after the service.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: tosad
spec:
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
  supportedModelFormats:
    - {name: tosa, autoSelect: true, priority: 1}
  protocolVersions: [v2, grpc-v2]
  containers:
    - name: kserve-container
      image: tosad:0.1.0
      # KServe's gateway decides who may call. With no quota, nobody can upload a model.
      args: [--allow-anonymous, "--allow-host=*", --store-quota=0, /mnt/models]
      resources:
        limits: {cpu: "2", memory: 2Gi}
      readinessProbe:
        httpGet: {path: /readyz, port: 8080}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: store, mountPath: /var/lib/tosad}
  volumes:
    - {name: store, emptyDir: {}}
