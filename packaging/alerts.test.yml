# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: nothing is scraped
    interval: 1m
    alert_rule_test:
      - eval_time: 6m
        alertname: MadrigalAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No madrigal exporter is being scraped.}

  - name: one exporter is well, one has lost its fabric, and one is stuck
    interval: 1m
    input_series:
      - {series: 'madrigal_up{instance="well"}', values: 1x20}
      - {series: 'madrigal_up{instance="lost"}', values: 0x20}
      - {series: 'madrigal_up{instance="stuck"}', values: 1x20}
      - {series: 'madrigal_key_refused{instance="well"}', values: 0x20}
      - {series: 'madrigal_key_refused{instance="lost"}', values: 1x20}
      - {series: 'madrigal_sweep_timestamp_seconds{instance="well"}', values: 0+60x20}
      - {series: 'madrigal_sweep_timestamp_seconds{instance="lost"}', values: 0x20}
      - {series: 'madrigal_sweep_timestamp_seconds{instance="stuck"}', values: 0x20}
      - {series: 'madrigal_discovery_problems{instance="well"}', values: 0x20}
      - {series: 'madrigal_discovery_problems{instance="stuck"}', values: 2x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: MadrigalAbsent}
      - eval_time: 20m
        alertname: MadrigalFabricLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: lost}
            exp_annotations: {summary: lost cannot reach its fabric. Its log says why.}
      - eval_time: 20m
        alertname: MadrigalKeyRefused
        exp_alerts:
          - exp_labels: {severity: critical, instance: lost}
            exp_annotations:
              summary: lost has a wrong key, or none, for its fabric. Give it --m-key or --key-dir, or use --via sa.
      - eval_time: 20m
        alertname: MadrigalSweepsStopped
        exp_alerts:
          - exp_labels: {severity: critical, instance: stuck}
            exp_annotations: {summary: stuck has not swept its fabric for ten minutes.}
      - eval_time: 20m
        alertname: InfinibandDiscoveryIncomplete
        exp_alerts:
          - exp_labels: {severity: warning, instance: stuck}
            exp_annotations: {summary: stuck cannot see all of its fabric. `madrigal check` says where.}

  - name: a host behind a link that is down is not silent, and a silent switch is one alert
    interval: 1m
    input_series:
      - {series: 'madrigal_port_info{guid="h",port="1",node="host",peer_node="leaf",peer_port="7"}', values: 1x10}
      - {series: 'madrigal_port_link_up{guid="h",port="1"}', values: 1 1 0x8}
      - {series: 'madrigal_port_up{guid="h",port="1"}', values: 1 1 0x8}
      - {series: 'madrigal_port_info{guid="s",port="1",node="spine"}', values: 1x10}
      - {series: 'madrigal_port_info{guid="s",port="2",node="spine"}', values: 1x10}
      - {series: 'madrigal_port_link_up{guid="s",port="1"}', values: 1x10}
      - {series: 'madrigal_port_up{guid="s",port="1"}', values: 1 1 0x8}
      - {series: 'madrigal_port_up{guid="s",port="2"}', values: 1 1 0x8}
    alert_rule_test:
      - {eval_time: 2m, alertname: InfinibandLinkDown}
      - eval_time: 5m
        alertname: InfinibandLinkDown
        exp_alerts:
          - exp_labels: {severity: warning, guid: h, port: 1, node: host, peer_node: leaf, peer_port: 7}
            exp_annotations: {summary: The link from host port 1 to leaf port 7 is down.}
      - eval_time: 5m
        alertname: InfinibandNodeSilent
        exp_alerts:
          - exp_labels: {severity: warning, guid: s, node: spine}
            exp_annotations: {summary: spine gives no counters for 2 of its ports.}

  - name: a counter's first step counts, but not what it held before, nor a reset
    interval: 1m
    input_series:
      - {series: 'madrigal_port_info{guid="s",port="1",node="leaf",peer_node="host",peer_port="2"}', values: 1x50}
      - {series: 'madrigal_port_up{guid="s",port="1"}', values: 1x50}
      - {series: 'madrigal_port_errors_total{guid="s",port="1",counter="SymbolErrorCounter"}', values: _x20 12x30}
      - {series: 'madrigal_port_errors_total{guid="s",port="1",counter="PortRcvErrors"}', values: 500x22 0x27}
      - {series: 'madrigal_port_errors_total{guid="s",port="1",counter="LinkDownedCounter"}', values: 9x20 10 11 13x27}
      - {series: 'madrigal_port_saturated{guid="s",port="1",counter="PortXmitData"}', values: 1x50}
    alert_rule_test:
      - {eval_time: 5m, alertname: InfinibandLinkErrors}
      - {eval_time: 19m, alertname: InfinibandLinkErrors}
      - {eval_time: 19m, alertname: InfinibandLinkFlapping}
      - eval_time: 25m
        alertname: InfinibandLinkErrors
        exp_alerts:
          - exp_labels: {severity: warning, counter: SymbolErrorCounter, guid: s, port: 1, node: leaf, peer_node: host, peer_port: 2}
            exp_annotations: {summary: "SymbolErrorCounter grows at leaf port 1, which leads to host port 2."}
      - eval_time: 25m
        alertname: InfinibandLinkFlapping
        exp_alerts:
          - exp_labels: {severity: warning, counter: LinkDownedCounter, guid: s, port: 1, node: leaf, peer_node: host, peer_port: 2}
            exp_annotations: {summary: The link from leaf port 1 to host port 2 keeps going down.}
      - {eval_time: 45m, alertname: InfinibandLinkErrors}
      - eval_time: 45m
        alertname: InfinibandCounterSaturated
        exp_alerts:
          - exp_labels: {severity: info, counter: PortXmitData, guid: s, port: 1, node: leaf}
            exp_annotations: {summary: "PortXmitData of leaf port 1 is full, and counts nothing until it is reset."}

  - name: one exporter of two stops
    interval: 1m
    input_series:
      - {series: 'madrigal_up{instance="compute"}', values: 1x30}
      - {series: 'madrigal_up{instance="storage"}', values: 1x5 stale}
    alert_rule_test:
      - {eval_time: 8m, alertname: MadrigalAbsent}
      - eval_time: 12m
        alertname: MadrigalAbsent
        exp_alerts:
          - exp_labels: {severity: critical, instance: storage}
            exp_annotations: {summary: storage is no longer being scraped.}

  - name: errors count in the first minutes too, and a full PortXmitWait is nothing
    interval: 1m
    input_series:
      - {series: 'madrigal_port_info{guid="s",port="1",node="leaf",peer_node="host",peer_port="2"}', values: 1x20}
      - {series: 'madrigal_port_up{guid="s",port="1"}', values: 1x20}
      - {series: 'madrigal_port_errors_total{guid="s",port="1",counter="SymbolErrorCounter"}', values: _x3 60000x17}
      - {series: 'madrigal_port_saturated{guid="s",port="1",counter="PortXmitWait"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: InfinibandCounterSaturated}
      - eval_time: 5m
        alertname: InfinibandLinkErrors
        exp_alerts:
          - exp_labels: {severity: warning, counter: SymbolErrorCounter, guid: s, port: 1, node: leaf, peer_node: host, peer_port: 2}
            exp_annotations: {summary: "SymbolErrorCounter grows at leaf port 1, which leads to host port 2."}

  - name: each finding has one alert
    interval: 1m
    input_series:
      - {series: 'madrigal_finding{kind="degraded",severity="error",node="leaf",port="7"}', values: 1x9}
      - {series: 'madrigal_finding{kind="optics",severity="error",node="leaf",port="9",label="5/1",cable_serial="C1",fact="rx_power_dbm"}', values: 1x9}
      - {series: 'madrigal_finding{kind="fan",severity="error",node="leaf",fact="fans"}', values: 1x9}
      - {series: 'madrigal_finding{kind="no_manager",severity="critical",instance="compute"}', values: 1x9}
      - {series: 'madrigal_finding{kind="duplicate_lid",severity="critical",node="host"}', values: 1x9}
      - {series: 'madrigal_finding{kind="link_lost",severity="error",node="leaf",port="8"}', values: 1x9}
    alert_rule_test:
      - eval_time: 6m
        alertname: InfinibandLinkDegraded
        exp_alerts:
          - exp_labels: {severity: warning, kind: degraded, node: leaf, port: 7}
            exp_annotations: {summary: A link is not at its full rate (degraded) at leaf port 7.}
      - eval_time: 6m
        alertname: InfinibandLinkSignal
        exp_alerts:
          - exp_labels: {severity: warning, kind: optics, node: leaf, port: 9, label: 5/1, cable_serial: C1, fact: rx_power_dbm}
            exp_annotations: {summary: "rx_power_dbm is out of bounds at leaf port 9 (label 5/1), cable C1."}
      - eval_time: 6m
        alertname: InfinibandHardware
        exp_alerts:
          - exp_labels: {severity: warning, kind: fan, node: leaf, fact: fans}
            exp_annotations: {summary: leaf has a problem with its fans.}
      - eval_time: 6m
        alertname: InfinibandSubnetManager
        exp_alerts:
          - exp_labels: {severity: critical, kind: no_manager, instance: compute}
            exp_annotations: {summary: The fabric of compute has no single master (no_manager). `madrigal managers` lists them.}
      - eval_time: 6m
        alertname: InfinibandFinding
        exp_alerts:
          - exp_labels: {severity: critical, kind: duplicate_lid, node: host}
            exp_annotations: {summary: "`madrigal check` finds duplicate_lid at host."}
