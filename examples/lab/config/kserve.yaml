apiVersion: v1
kind: Namespace
metadata: {name: kserve}
---
# The manager is a process beside the API server, so its webhooks go by URL.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: kserve}
webhooks:
  - name: defaults.serving.kserve.io
    clientConfig:
      url: https://127.0.0.1:9443/mutate-serving-kserve-io-v1beta1-inferenceservice
      caBundle: CA_BUNDLE
    rules: [{apiGroups: [serving.kserve.io], apiVersions: [v1beta1], resources: [inferenceservices], operations: [CREATE, UPDATE]}]
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
  - name: pods.serving.kserve.io
    clientConfig:
      url: https://127.0.0.1:9443/mutate-pods
      caBundle: CA_BUNDLE
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
    objectSelector: {matchExpressions: [{key: serving.kserve.io/inferenceservice, operator: Exists}]}
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: kserve}
webhooks:
  - name: checks.serving.kserve.io
    clientConfig:
      url: https://127.0.0.1:9443/validate-serving-kserve-io-v1beta1-inferenceservice
      caBundle: CA_BUNDLE
    rules: [{apiGroups: [serving.kserve.io], apiVersions: [v1beta1], resources: [inferenceservices], operations: [CREATE, UPDATE]}]
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
