# promtool test rules alerts_test.yaml
rule_files: [chart/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'regionstack_service_reachable{region="east", service="compute"}', values: "1 0 0 1+0x60"}
      - {series: 'regionstack_service_reachable{region="west", service="compute"}', values: "1 0+0x60"}
      - {series: 'regionstack_requests_total{region="west", service="identity", outcome="unauthorized"}', values: "0+1x60"}
      - {series: 'regionstack_loadbalancer_reconciles_total{region="east", operation="ensure", outcome="waiting"}', values: "0+1x60"}
      - {series: 'regionstack_loadbalancer_reconciles_total{region="west", operation="ensure", outcome="error"}', values: "0+1x60"}
      - {series: 'regionstack_loadbalancer_stuck_services{region="east"}', values: "0 1 1 0+0x60"}
      - {series: 'regionstack_loadbalancer_stuck_services{region="west"}', values: "0 2+0x60"}
      - {series: 'regionstack_loadbalancer_services{region="east", state="drained"}', values: "3+0x60"}
      - {series: 'regionstack_loadbalancer_services{region="east", state="withdrawn"}', values: "0+0x42 3+0x20"}
      - {series: 'regionstack_loadbalancer_services{region="west", state="withdrawn"}', values: "0 3+0x60"}
      - {series: 'regionstack_loadbalancer_services{region="east", state="failing"}', values: "0+0x44 1+0x20"}
      - {series: 'regionstack_loadbalancer_services{region="west", state="failing"}', values: "0 1+0x60"}
      - {series: 'regionstack_loadbalancer_unhealthy_services', values: "0 1+0x60"}
      - {series: 'regionstack_config_not_in_use{reason="error"}', values: "0+0x60"}
      - {series: 'regionstack_config_not_in_use{reason="restart"}', values: "1+0x60"}
    promql_expr_test:
      - expr: count by (alertname, region) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="OpenStackUnreachable", region="west"}', value: 1}
          - {labels: '{alertname="OpenStackLoginRefused", region="west"}', value: 1}
          - {labels: '{alertname="LoadBalancersFailing", region="west"}', value: 1}
          - {labels: '{alertname="LoadBalancerStuck", region="west"}', value: 1}
          - {labels: '{alertname="CloudConfigNotInUse"}', value: 1}
          - {labels: '{alertname="RegionWithdrawn", region="west"}', value: 1}
          - {labels: '{alertname="PublishedAddressFailing", region="west"}', value: 1}
          - {labels: '{alertname="ServiceWithoutHealthyRegion"}', value: 1}
