# Alerts for slipway. They expect the labels job and inferenceservice that prometheus.yaml and podmonitors.yaml set.
groups:
  - name: slipway-runs
    rules:
      # Argo starts a series at 1, so increase() alone would miss the first run of each outcome.
      - record: slipway:runs:increase1h
        expr: |
          sum by (workflow, status) (
            (argo_workflows_slipway_runs_total unless last_over_time(argo_workflows_slipway_runs_total[1d] offset 1h))
            or increase(argo_workflows_slipway_runs_total[1h])
          )
      - alert: SlipwayRunsFail
        expr: |
          sum by (workflow) (slipway:runs:increase1h{status!="Succeeded"}) >= 3
          and sum by (workflow) (slipway:runs:increase1h{status!="Succeeded"}) > sum by (workflow) (slipway:runs:increase1h) / 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Most runs of {{ $labels.workflow }} in the last hour have failed.
          description: Each run's line in the Argo UI gives its cause. Run slipway doctor if they share one.
      - alert: SlipwayDoesNotSweep
        expr: absent(slipway:runs:increase1h{workflow="slipway-manage"} > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No run of slipway-manage has ended for an hour, so nothing frees the GPUs of dead runs.
          description: Check that its CronWorkflow is not suspended, and that Argo's controller runs and is scraped.

  - name: slipway-gateways
    rules:
      - alert: SlipwayPodDown
        expr: up{job="slipway"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The pod {{ $labels.pod }} of {{ $labels.inferenceservice }} does not answer.
          description: Read its events and its log.
      - alert: SlipwayGatewayFails
        expr: |
          sum by (namespace, inferenceservice) (rate(slipway_gateway_requests_total{route=~"chat|predict", code=~"5.."}[5m]))
          / sum by (namespace, inferenceservice) (rate(slipway_gateway_requests_total{route=~"chat|predict"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.inferenceservice }} fails {{ $value | humanizePercentage }} of its requests."
          description: slipway list says whether its engine is down, and the gateway's log gives each cause.
      - alert: SlipwayGatewayIsFull
        expr: |
          sum by (namespace, inferenceservice) (rate(slipway_gateway_requests_total{route=~"chat|predict", code="429"}[5m]))
          / sum by (namespace, inferenceservice) (rate(slipway_gateway_requests_total{route=~"chat|predict"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.inferenceservice }} turns away {{ $value | humanizePercentage }} of its requests."
          description: Give it more replicas.
      - alert: SlipwayGatewayIsSlow
        expr: |
          histogram_quantile(0.95, sum by (namespace, inferenceservice, le) (rate(slipway_gateway_request_seconds_bucket{route=~"chat|predict"}[5m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.inferenceservice }} takes over 10 seconds for one reply in twenty."
          description: The dashboard shows whether sampling or ranking takes the time. Give that one more replicas.
      - alert: SlipwayEngineDoesNotWake
        expr: |
          sum by (namespace, inferenceservice) (max_over_time(slipway_gateway_held_requests[2m])) > 0
          or sum by (namespace, inferenceservice) (rate(slipway_gateway_requests_total{route="no_wait"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests have found the engine of {{ $labels.inferenceservice }} asleep for a quarter of an hour.
          description: Its pod may lack a free GPU, or KEDA may be down. Read the events of the pod and of the ScaledObject.
      - alert: SlipwayRewardModelDown
        expr: |
          sum by (namespace, inferenceservice) (rate(slipway_gateway_rankings_total{reason="reward_unavailable"}[5m]))
          / sum by (namespace, inferenceservice) (rate(slipway_gateway_rankings_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.inferenceservice }} picks {{ $value | humanizePercentage }} of its replies without its reward model."
          description: Callers get worse replies, and no error. The gateway's log gives the cause.

  - name: slipway-routers
    rules:
      - alert: SlipwayRouterFails
        expr: |
          sum by (namespace, inferenceservice, route) (rate(slipway_router_requests_total{route=~"chat|predict|battle|vote", code=~"5.."}[5m]))
          / sum by (namespace, inferenceservice, route) (rate(slipway_router_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.inferenceservice }} fails {{ $value | humanizePercentage }} of its {{ $labels.route }} requests."
          description: Too few of its members answer or, for votes, the bucket takes no writes. The router's log gives the cause.
      - alert: SlipwayMemberFails
        expr: |
          sum by (namespace, inferenceservice, member) (rate(slipway_router_member_failures_total[5m]))
          / sum by (namespace, inferenceservice, member) (rate(slipway_router_member_requests_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} fails {{ $value | humanizePercentage }} of the requests that {{ $labels.inferenceservice }} sends it."
          description: Other members answer for it, and in the arena it escapes battles. See slipway show {{ $labels.member }}.
