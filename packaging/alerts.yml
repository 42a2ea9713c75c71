# Prometheus rules for `madrigal export`. An alert about a link's counters comes once for each end.
groups:
  - name: madrigal
    rules:
      # An error counter has no series while it is 0, and increase() alone would miss its first
      # step. So if the port was read more often than it had the series, all of the value is new.
      - record: port_counter:madrigal_port_errors:increase15m
        expr: >-
          (
            madrigal_port_errors_total
            and count_over_time(madrigal_port_errors_total[15m]) < ignoring (counter) group_left () sum_over_time(madrigal_port_up[15m])
          )
          or increase(madrigal_port_errors_total[15m])

      - alert: MadrigalAbsent
        expr: (max_over_time(madrigal_up[1d]) unless madrigal_up) or absent(max_over_time(madrigal_up[1d]))
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ with $labels.instance }}{{ . }} is no longer{{ else }}No madrigal exporter is{{ end }} being scraped."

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
          summary: "The link from {{ $labels.node }} port {{ $labels.port }} {{ with $labels.peer_node }}to {{ . }} port {{ $labels.peer_port }} {{ end }}is down."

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
          madrigal_port_saturated{counter!="PortXmitWait"}
          * on (job, instance, guid, port) group_left (node) madrigal_port_info
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.counter }} of {{ $labels.node }} port {{ $labels.port }} is full, and counts nothing until it is reset."

      # The exporter judges the rest by the rules of `madrigal check`, with the options that it is given.
      - alert: InfinibandLinkDegraded
        expr: >-
          madrigal_finding{kind=~"degraded|slower_than_peers|plane_missing|not_active"}
        for: 2m
        labels:
          severity: '{{ if eq $labels.severity "critical" }}critical{{ else }}warning{{ end }}'
        annotations:
          summary: >-
            A link is not at its full rate ({{ $labels.kind }}) at {{ $labels.node }}{{ with $labels.port }} port {{ . }}{{ end }}{{ with $labels.label }} (label {{ . }}){{ end }}{{ with $labels.cable_serial }}, cable {{ . }}{{ end }}.

      - alert: InfinibandLinkSignal
        expr: >-
          madrigal_finding{kind=~"bit_errors|optics"}
        for: 2m
        labels:
          severity: '{{ if eq $labels.severity "critical" }}critical{{ else }}warning{{ end }}'
        annotations:
          summary: >-
            {{ $labels.fact }} is out of bounds at {{ $labels.node }}{{ with $labels.port }} port {{ . }}{{ end }}{{ with $labels.label }} (label {{ . }}){{ end }}{{ with $labels.cable_serial }}, cable {{ . }}{{ end }}.

      - alert: InfinibandHardware
        expr: >-
          madrigal_finding{kind=~"temperature|fan|power_supply"}
        for: 2m
        labels:
          severity: '{{ if eq $labels.severity "critical" }}critical{{ else }}warning{{ end }}'
        annotations:
          summary: >-
            {{ $labels.node }} has a problem with its {{ $labels.fact }}.

      - alert: InfinibandSubnetManager
        expr: >-
          madrigal_finding{kind=~"no_manager|two_masters|other_manager"}
        for: 2m
        labels:
          severity: '{{ if eq $labels.severity "critical" }}critical{{ else }}warning{{ end }}'
        annotations:
          summary: >-
            The fabric of {{ $labels.instance }} has no single master ({{ $labels.kind }}). `madrigal managers` lists them.

      - alert: InfinibandFinding
        expr: >-
          madrigal_finding{kind!~"degraded|slower_than_peers|plane_missing|not_active|bit_errors|optics|temperature|fan|power_supply|no_manager|two_masters|other_manager|silent|unexamined|link_lost|port_disabled"}
        for: 5m
        labels:
          severity: '{{ if eq $labels.severity "critical" }}critical{{ else }}warning{{ end }}'
        annotations:
          summary: >-
            `madrigal check` finds {{ $labels.kind }} at {{ $labels.node }}{{ with $labels.port }} port {{ . }}{{ end }}{{ with $labels.label }} (label {{ . }}){{ end }}{{ with $labels.cable_serial }}, cable {{ . }}{{ end }}.
