# Prometheus rules for the CronJobs, which have no metrics of their own. They need kube-state-metrics.
groups:
  - name: landfall-cronjobs
    rules:
      # A CronJob that has never succeeded counts from when it was made.
      - alert: LandfallRunsNotSucceeding
        expr: >-
          time() - (kube_cronjob_status_last_successful_time{cronjob="landfall"}
          or kube_cronjob_created{cronjob="landfall"}) > 3 * 3600
        labels: { severity: critical }
        annotations:
          summary: No run has landed every table for 3 hours; look at the Job's pod, then at landfall status

      - alert: LandfallUpkeepNotSucceeding
        expr: >-
          time() - (kube_cronjob_status_last_successful_time{cronjob="landfall-upkeep"}
          or kube_cronjob_created{cronjob="landfall-upkeep"}) > 50 * 3600
        labels: { severity: warning }
        annotations:
          summary: Compaction and pruning have not succeeded for two days

      - alert: LandfallPodCannotStart
        expr: >-
          sum by (namespace, pod) (kube_pod_container_status_waiting_reason{pod=~"landfall-.+"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pod }} cannot start, as when its image cannot be pulled"
