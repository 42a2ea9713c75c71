# Prometheus rules for `madrigal export`. An alert about a link comes once for each end.
groups:
  - name: madrigal
    rules:
      # An error counter has no series while it is 0, and increase() alone would miss its first
      # step. So where the port was read but had no such series, all of the value is new.
      - record: port_counter:madrigal_port_errors:increase15m
        expr: >-
          (increase(madrigal_port_errors_total[15m]) and madrigal_port_errors_total offset 15m)
          or (madrigal_port_errors_total and ignoring (counter) (madrigal_port_up offset 15m == 1))
          or increase(madrigal_port_errors_total[15m])

      - alert: MadrigalAbsent
        expr: absent(madrigal_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No madrigal exporter is being scraped.

      - alert: MadrigalFabricLost
        expr: madrigal_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach its fabric. Its log says why."

      - alert: MadrigalKeyRefused
        expr: madrigal_key_refused == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.instance }} has a wrong key, or none, for its fabric.
            Give it --m-key or --key-dir, or use --via sa.

      - alert: MadrigalSweepsStopped
        expr: time() - madrigal_sweep_timestamp_seconds > 600 and madrigal_up == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has not swept its fabric for ten minutes."

      - alert: InfinibandDiscoveryIncomplete
        expr: madrigal_discovery_problems > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot see all of its fabric. `madrigal check` says where."

      - alert: InfinibandLinkDown
        expr: >-
          (madrigal_port_link_up == 0)
          * on (job, instance, guid, port) group_left (node, peer_node, peer_port) madrigal_port_info
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The link from {{ $labels.node }} port {{ $labels.port }} to {{ $labels.peer_node }} port {{ $labels.peer_port }} is down."

      - alert: InfinibandNodeSilent
        expr: >-
          count by (job, instance, guid, node) (
            madrigal_port_info
            and on (job, instance, guid, port) (madrigal_port_up == 0 unless madrigal_port_link_up == 0)
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} gives no counters for {{ $value }} of its ports."

      - alert: InfinibandLinkFlapping
        expr: >-
          (port_counter:madrigal_port_errors:increase15m{counter="LinkDownedCounter"} >= 3)
          * on (job, instance, guid, port) group_left (node, peer_node, peer_port) madrigal_port_info
        labels:
          severity: warning
        annotations:
          summary: "The link from {{ $labels.node }} port {{ $labels.port }} to {{ $labels.peer_node }} port {{ $labels.peer_port }} keeps going down."

      - alert: InfinibandLinkErrors
        expr: >-
          (
            port_counter:madrigal_port_errors:increase15m{counter=~"SymbolErrorCounter|PortRcvErrors"} >= 10
            or port_counter:madrigal_port_errors:increase15m{counter=~"LinkErrorRecoveryCounter|LocalLinkIntegrityErrors|ExcessiveBufferOverrunErrors"} >= 1
            or port_counter:madrigal_port_errors:increase15m{counter="PortXmitDiscards"} >= 100
          )
          * on (job, instance, guid, port) group_left (node, peer_node, peer_port) madrigal_port_info
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.counter }} grows at {{ $labels.node }} port {{ $labels.port }}, which leads to {{ $labels.peer_node }} port {{ $labels.peer_port }}."

      - alert: InfinibandCounterSaturated
        expr: >-
          madrigal_port_saturated
          * on (job, instance, guid, port) group_left (node) madrigal_port_info
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.counter }} of {{ $labels.node }} port {{ $labels.port }} is full, and counts nothing until it is reset."
