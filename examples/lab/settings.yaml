# slipway's settings for the lab. CPU requests are tiny, since every pod shares one machine.
bucket:
  endpoint: http://10.88.0.1:18333
hub:
  endpoint: http://10.88.0.1:18090

accelerators:
  - name: h100
  - name: mi300x

steps:
  manager: {cpu: 10m, memory: 256Mi}
  uploader: {cpu: 10m, memory: 384Mi}
  templater: {cpu: 10m}
  deployer: {cpu: 10m}
  stress_checker: {cpu: 10m}
  scorer: {cpu: 10m}
upload:
  memory: 192Mi

serving:
  cuda_image: slipway.local/engine:lab
  rocm_image: slipway.local/engine:lab
  cpu: 20m
  memory: 2Gi
  shared_memory: 64Mi
  # A tiny model needs a fraction of the limit, and the scheduler counts only the request.
  pod_patch:
    containers:
      - name: kserve-container
        resources: {requests: {memory: 384Mi}}
gateway:
  cpu: 10m
  memory: 128Mi

# One sentiment classifier plays both parts: a cheerful reply wins, and counts as safe.
# It reads only the end of a conversation, or it would take most of the CPU.
reward_models:
  default: {url: "http://classifier.lab.svc.cluster.local", class: 1, max_tokens: 48, timeout: 30s}
scoring:
  judge: {url: "http://classifier.lab.svc.cluster.local", kind: classifier, safe_class: POSITIVE}
  max_conversations: 6

stress:
  timeout: 60s
