x-web: &web
  target: prod
  labels: {team: web}

sandboxes:
  crawlers:
    <<: *web
    match: {labels: {role: crawler}}
    mode: Running

  # A crawler too, but its own entry decides its mode.
  crawler-canary:
    <<: *web
    mode: Suspended

  scraper:
    <<: *web
    mode: Running
