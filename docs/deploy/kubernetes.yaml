# Three replicas on one store. Set the image, and make the tokens first:
#   kubectl create secret generic tosad \
#       --from-literal=run="$(openssl rand -hex 32)" --from-literal=admin="$(openssl rand -hex 32)"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tosad
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: tosad}
  template:
    metadata:
      labels: {app: tosad}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 90 # longer than the sleep below and --drain-timeout
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tosad
          image: tosad:0.1.0
          args: [--token-file=/run/tokens/run, --admin-token-file=/run/tokens/admin]
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 9000}
          resources: # --workers and --memory follow these
            limits: {cpu: "2", memory: 2Gi}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          lifecycle: # the Service takes a moment to stop sending new connections
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: store, mountPath: /var/lib/tosad}
            - {name: tokens, mountPath: /run/tokens, readOnly: true}
      volumes:
        - name: store
          persistentVolumeClaim: {claimName: tosad}
        - name: tokens
          secret: {secretName: tosad, defaultMode: 288} # 0440
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tosad
spec:
  accessModes: [ReadWriteMany] # ../store.md says what the file system must do
  resources:
    requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: tosad
spec:
  selector: {app: tosad}
  sessionAffinity: ClientIP # keeps a client with its sessions; drop it if you use none
  ports:
    - {name: http, port: 8080}
    - {name: grpc, port: 9000}
