# Prometheus rules for regionstack. docs/operations.md says what to do about each.
groups:
  - name: regionstack
    rules:
      - alert: OpenStackUnreachable
        expr: regionstack_service_reachable == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} in {{ $labels.region }} does not answer"
      - alert: OpenStackLoginRefused
        # A refused login is repeated at least every ten minutes.
        expr: |
          increase(regionstack_requests_total{service="identity", outcome="unauthorized"}[15m]) > 0
        for: 20m
        labels: {severity: critical}
        annotations:
          summary: "Keystone refuses the login of {{ $labels.region }}"
      - alert: LoadBalancersFailing
        expr: |
          sum without (operation, outcome) (increase(regionstack_loadbalancer_reconciles_total{outcome="error"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A Service in {{ $labels.region }} keeps failing; see its events"
      - alert: LoadBalancerStuck
        # The metric counts a balancer only after it has been pending for 15 minutes.
        expr: regionstack_loadbalancer_stuck_services > 0
        labels: {severity: warning}
        annotations:
          summary: "A balancer in {{ $labels.region }} stays pending; the event LoadBalancerStuck names it"
      - alert: RegionWithdrawn
        expr: regionstack_loadbalancer_services{state="withdrawn"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} Services no longer publish {{ $labels.region }}, because it cannot serve them; see their conditions"
      - alert: PublishedAddressFailing
        # With publish: all, or when no region is left to fail over to.
        expr: regionstack_loadbalancer_services{state="failing"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} Services publish an address in {{ $labels.region }} that cannot serve; see their conditions"
      - alert: ServiceWithoutHealthyRegion
        expr: regionstack_loadbalancer_unhealthy_services > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} Services publish no region that can serve; their condition LoadBalancerReady is False"
      - alert: CloudConfigNotInUse
        expr: regionstack_config_not_in_use == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The cloud config differs from the settings in use ({{ $labels.reason }})"
