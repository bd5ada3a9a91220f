# promtool test rules rules_test.yaml
rule_files: [rules.yaml]
tests:
  - name: a healthy installation raises nothing
    interval: 1m
    input_series:
      - {series: 'argo_workflows_slipway_runs_total{workflow="slipway-manage", status="Succeeded"}', values: 1+1x120}
      - {series: 'argo_workflows_slipway_runs_total{workflow="slipway-manage", status="Failed"}', values: _x80 1+1x4 5x35}
      - {series: 'argo_workflows_slipway_runs_total{workflow="slipway-submit", status="Failed"}', values: 9x120}
      - {series: 'up{job="slipway", pod="a"}', values: 1x120}
      - {series: 'up{job="other", pod="b"}', values: 0x120}
      - {series: 'slipway_gateway_requests_total{inferenceservice="a", route="chat", code="200"}', values: 0+97x120}
      - {series: 'slipway_gateway_requests_total{inferenceservice="a", route="chat", code="429"}', values: 0+1x120}
      - {series: 'slipway_gateway_requests_total{inferenceservice="a", route="chat", code="499"}', values: 0+50x120}
      - {series: 'slipway_gateway_requests_total{inferenceservice="a", route="chat", code="502"}', values: 0+2x120}
      - {series: 'slipway_gateway_requests_total{inferenceservice="a", route="ready", code="503"}', values: 0+60x120}
      - {series: 'slipway_gateway_requests_total{inferenceservice="idle", route="chat", code="503"}', values: 7x120}
      - {series: 'slipway_gateway_request_seconds_bucket{inferenceservice="a", route="chat", le="10"}', values: 0+99x120}
      - {series: 'slipway_gateway_request_seconds_bucket{inferenceservice="a", route="chat", le="20"}', values: 0+100x120}
      - {series: 'slipway_gateway_request_seconds_bucket{inferenceservice="a", route="chat", le="+Inf"}', values: 0+100x120}
      - {series: 'slipway_gateway_held_requests{inferenceservice="a"}', values: 0x100 3x5 0x15}
      - {series: 'slipway_gateway_rankings_total{inferenceservice="a", reason="no_reward_model"}', values: 0+97x120}
      - {series: 'slipway_router_requests_total{inferenceservice="r", route="ready", code="503"}', values: 0+60x120}
      - {series: 'slipway_router_member_requests_total{inferenceservice="r", member="a_v1"}', values: 0+100x120}
      - {series: 'slipway_router_member_failures_total{inferenceservice="r", member="a_v1"}', values: 0+1x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}

  - name: the first failures count, though their series starts above zero
    interval: 1m
    input_series:
      - {series: 'argo_workflows_slipway_runs_total{workflow="slipway-submit", status="Failed"}', values: _x90 2x90}
      - {series: 'argo_workflows_slipway_runs_total{workflow="slipway-submit", status="Error"}', values: _x95 1x85}
    alert_rule_test:
      - {alertname: SlipwayRunsFail, eval_time: 94m}
      - alertname: SlipwayRunsFail
        eval_time: 105m
        exp_alerts:
          - exp_labels: {severity: warning, workflow: slipway-submit}
            exp_annotations:
              summary: Most runs of slipway-submit in the last hour have failed.
              description: Each run's line in the Argo UI gives its cause. Run slipway doctor if they share one.
      - {alertname: SlipwayRunsFail, eval_time: 170m}

  - name: sweeps stop
    interval: 1m
    input_series:
      - {series: 'argo_workflows_slipway_runs_total{workflow="slipway-manage", status="Succeeded"}', values: 1+1x30 31x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples: [{labels: '{alertname="SlipwayDoesNotSweep"}', value: 1}]

  - name: each fault of a service raises its own alert, and no other
    interval: 1m
    input_series:
      - {series: 'up{job="slipway", inferenceservice="down", pod="p"}', values: 0x30}
      - {series: 'slipway_gateway_requests_total{inferenceservice="failing", pod="p", route="chat", code="200"}', values: 0+90x30}
      - {series: 'slipway_gateway_requests_total{inferenceservice="failing", pod="q", route="predict", code="503"}', values: 0+10x30}
      - {series: 'slipway_gateway_requests_total{inferenceservice="full", route="chat", code="429"}', values: 0+10x30}
      - {series: 'slipway_gateway_request_seconds_bucket{inferenceservice="slow", route="chat", le="10"}', values: 0+90x30}
      - {series: 'slipway_gateway_request_seconds_bucket{inferenceservice="slow", route="chat", le="20"}', values: 0+100x30}
      - {series: 'slipway_gateway_request_seconds_bucket{inferenceservice="slow", route="chat", le="+Inf"}', values: 0+100x30}
      - {series: 'slipway_gateway_held_requests{inferenceservice="asleep"}', values: 1x10 0 1x20}
      - {series: 'slipway_gateway_requests_total{inferenceservice="passed-over", route="no_wait", code="503"}', values: 0+10x30}
      - {series: 'slipway_gateway_rankings_total{inferenceservice="unranked", by="reward"}', values: 0+80x30}
      - {series: 'slipway_gateway_rankings_total{inferenceservice="unranked", by="logprob", reason="reward_unavailable"}', values: 0+20x30}
      - {series: 'slipway_router_requests_total{inferenceservice="arena", route="battle", code="200"}', values: 0+1000x30}
      - {series: 'slipway_router_requests_total{inferenceservice="arena", route="vote", code="503"}', values: 0+10x30}
      - {series: 'slipway_router_member_requests_total{inferenceservice="blend", member="a_v1"}', values: 0+100x30}
      - {series: 'slipway_router_member_failures_total{inferenceservice="blend", member="a_v1"}', values: 0+20x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: count by (alertname, inferenceservice) (ALERTS{alertstate="firing", inferenceservice!=""})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SlipwayPodDown", inferenceservice="down"}', value: 1}
          - {labels: '{alertname="SlipwayGatewayFails", inferenceservice="failing"}', value: 1}
          - {labels: '{alertname="SlipwayGatewayIsFull", inferenceservice="full"}', value: 1}
          - {labels: '{alertname="SlipwayGatewayIsSlow", inferenceservice="slow"}', value: 1}
          - {labels: '{alertname="SlipwayEngineDoesNotWake", inferenceservice="asleep"}', value: 1}
          - {labels: '{alertname="SlipwayEngineDoesNotWake", inferenceservice="passed-over"}', value: 1}
          - {labels: '{alertname="SlipwayRewardModelDown", inferenceservice="unranked"}', value: 1}
          - {labels: '{alertname="SlipwayRouterFails", inferenceservice="arena"}', value: 1}
          - {labels: '{alertname="SlipwayMemberFails", inferenceservice="blend"}', value: 1}
    alert_rule_test:
      - alertname: SlipwayGatewayFails
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, inferenceservice: failing}
            exp_annotations:
              summary: failing fails 10% of its requests.
              description: slipway list says whether its engine is down, and the gateway's log gives each cause.
