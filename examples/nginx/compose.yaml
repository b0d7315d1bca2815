services:
  app:
    image: ${IMAGE:-busybox:1.37}
    container_name: app
    labels: {published: "true"} # The proxy's token is confined to this label.
    ports: ["127.0.0.1:8081:8080"]
    # A stand-in for your app: it is slow to start, and shows each request that it gets.
    command:
      - sh
      - -c
      - |
        mkdir -p /www/cgi-bin
        cat >/www/cgi-bin/index.cgi <<'END'
        #!/bin/sh
        printf 'Content-Type: text/plain\r\n\r\n'
        env | grep -E '^(REQUEST|HTTP)_'
        head -c "$${CONTENT_LENGTH:-0}"
        END
        chmod +x /www/cgi-bin/index.cgi
        trap exit TERM
        sleep 1
        httpd -f -p 8080 -h /www &
        wait
    # A wake waits for this. Without it, the first request would arrive before the app listens.
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/"]
      interval: 1s
      start_period: 30s
