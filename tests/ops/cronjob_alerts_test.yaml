# For `promtool test rules`. Time starts at zero.
rule_files: [../../compose/kubernetes/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: CronJobs that succeed raise nothing
    interval: 5m
    input_series:
      - { series: 'kube_cronjob_created{cronjob="landfall"}', values: 0x700 }
      - { series: 'kube_cronjob_status_last_successful_time{cronjob="landfall"}', values: 0+300x700 }
      - { series: 'kube_cronjob_created{cronjob="landfall-upkeep"}', values: 0x700 }
      - { series: 'kube_cronjob_status_last_successful_time{cronjob="landfall-upkeep"}', values: 0+300x700 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 55h, exp_samples: [] }

  - name: An image that cannot be pulled raises all three
    interval: 5m
    input_series:
      - { series: 'kube_cronjob_created{cronjob="landfall"}', values: 0x700 }
      - { series: 'kube_cronjob_status_last_successful_time{cronjob="landfall"}', values: 3600x700 }
      - { series: 'kube_cronjob_created{cronjob="landfall-upkeep"}', values: 0x700 }
      - { series: 'kube_pod_container_status_waiting_reason{pod="landfall-29-x",reason="ImagePullBackOff"}', values: 1x700 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 55h
        exp_samples:
          - { labels: '{alertname="LandfallRunsNotSucceeding"}', value: 1 }
          - { labels: '{alertname="LandfallUpkeepNotSucceeding"}', value: 1 }
          - { labels: '{alertname="LandfallPodCannotStart"}', value: 1 }
