route:
  receiver: people
  routes:
    # Only an alert that asks for it goes to sandhold. People get it too, by the next route.
    - matchers: ['action="hold"']
      receiver: sandhold
      continue: true
      # Each alert is sent by itself and at once, so none waits while another is retried.
      group_by: ['...']
      group_wait: 0s
      group_interval: 1m
      # A repeat is free, and holds a sandbox that has opted in since.
      repeat_interval: 5m
    - receiver: people

receivers:
  - name: people # Add your pager or chat here.
  - name: sandhold
    webhook_configs:
      - url: http://127.0.0.1:7070/alerts/alertmanager
        send_resolved: false
        http_config:
          authorization: {credentials_file: token}
