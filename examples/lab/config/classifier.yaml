# A sentiment classifier that stands in for both a reward model and a judge.
apiVersion: v1
kind: Namespace
metadata: {name: lab}
---
apiVersion: v1
kind: Service
metadata: {name: classifier, namespace: lab}
spec:
  selector: {app: classifier}
  ports: [{port: 80, targetPort: 8000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: classifier, namespace: lab}
spec:
  selector: {matchLabels: {app: classifier}}
  template:
    metadata:
      labels: {app: classifier}
      annotations: {engine: "ENGINE_DIGEST"}
    spec:
      enableServiceLinks: false
      containers:
        - name: classifier
          image: slipway.local/engine:lab
          args: [/model, --runner, pooling, --served-model-name, classifier]
          resources: {requests: {cpu: 100m}}
          startupProbe: {httpGet: {path: /health, port: 8000}, periodSeconds: 1, failureThreshold: 300}
          volumeMounts: [{name: model, mountPath: /model, readOnly: true}]
      volumes: [{name: model, hostPath: {path: "MODEL_FOLDER"}}]
