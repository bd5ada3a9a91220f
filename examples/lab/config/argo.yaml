apiVersion: v1
kind: Namespace
metadata: {name: argo}
---
# There is no artifact repository: slipway brings its own.
apiVersion: v1
kind: ConfigMap
metadata: {name: workflow-controller-configmap, namespace: argo}
data:
  workflowRestrictions: |
    templateReferencing: Strict
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: argo-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: argo-cluster-role}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: argo-controller}]
