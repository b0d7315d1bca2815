version: "2"
run:
  build-tags: [e2e, compat]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    depguard:
      rules:
        the-rules-do-no-io:
          files: ["**/reconcile/internal/rules/*.go", "**/reconcile/report/*.go", "!$test"]
          list-mode: strict
          allow:
            - cmp$
            - crypto/sha256$
            - errors$
            - fmt$
            - slices$
            - strings$
            - time$
            - github.com/sandhold/sandhold/drivers$
            - github.com/sandhold/sandhold/internal/base/duration$
            - github.com/sandhold/sandhold/internal/base/ledger$
            - github.com/sandhold/sandhold/internal/base/text$
            - github.com/sandhold/sandhold/internal/base/words$
            - github.com/sandhold/sandhold/reconcile/internal/notes$
            - github.com/sandhold/sandhold/reconcile/report$
            - github.com/sandhold/sandhold/schema$
        helpers-stay-below-reconcile:
          files: ["**/internal/base/**", "**/drivers/**", "**/schema/**", "**/state/*.go", "!$test"]
          deny:
            - {pkg: github.com/sandhold/sandhold/reconcile, desc: reconcile imports this package}
            - {pkg: github.com/sandhold/sandhold/internal/front, desc: front ends import this package}
        front-ends-stay-above-reconcile:
          files: ["**/reconcile/**", "!$test"]
          deny:
            - {pkg: github.com/sandhold/sandhold/internal/front, desc: front ends import reconcile}
        the-rig-is-for-tests:
          files: ["!**/internal/testing/**", "!$test"]
          deny:
            - {pkg: github.com/sandhold/sandhold/internal/testing, desc: only tests may use the rig}
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$', msg: the rules read no clock}
        - {pattern: '^fmt\.(Print|Scan|Fprint)', msg: the rules do no I/O}
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: reconcile/internal/rules/}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
