version: "2"

run:
  tests: true
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    # One rule for each group of packages, then one for each library that stays in one place. A final $ means that
    # package alone.
    depguard:
      rules:
        agent:
          list-mode: lax
          files: ["**/agent/*.go", "!$test"]
          deny:
            - {pkg: github.com/nestbox/nestbox, desc: see docs/design/architecture.md}
        base:
          list-mode: lax
          files: ["**/internal/base/**", "!$test"]
          deny:
            - {pkg: github.com/nestbox/nestbox, desc: see docs/design/architecture.md}
          allow:
            - github.com/nestbox/nestbox/internal/base
        policy:
          list-mode: lax
          files: ["**/internal/policy/**", "!$test"]
          deny:
            - {pkg: github.com/nestbox/nestbox, desc: see docs/design/architecture.md}
          allow:
            - github.com/nestbox/nestbox/internal/base
            - github.com/nestbox/nestbox/internal/policy
        model:
          list-mode: lax
          files: ["**/internal/model/**", "!$test"]
          deny:
            - {pkg: github.com/nestbox/nestbox, desc: see docs/design/architecture.md}
          allow:
            - github.com/nestbox/nestbox/agent
            - github.com/nestbox/nestbox/internal/base
            - github.com/nestbox/nestbox/internal/model
        journal:
          list-mode: lax
          files: ["**/internal/journal/**", "!$test"]
          deny:
            - {pkg: github.com/nestbox/nestbox, desc: see docs/design/architecture.md}
          allow:
            - github.com/nestbox/nestbox/agent
            - github.com/nestbox/nestbox/internal/base
            - github.com/nestbox/nestbox/internal/journal
        container:
          list-mode: lax
          files: ["**/internal/container/**", "!$test"]
          deny:
            - {pkg: github.com/nestbox/nestbox, desc: see docs/design/architecture.md}
          allow:
            - github.com/nestbox/nestbox/images
            - github.com/nestbox/nestbox/internal/base
            - github.com/nestbox/nestbox/internal/container
        workspace:
          list-mode: lax
          files: ["**/internal/workspace/**", "!$test"]
          deny:
            - {pkg: github.com/nestbox/nestbox, desc: see docs/design/architecture.md}
          allow:
            - github.com/nestbox/nestbox/internal/base
            - github.com/nestbox/nestbox/internal/container$
            - github.com/nestbox/nestbox/internal/container/protocol
            - github.com/nestbox/nestbox/internal/workspace
        run:
          list-mode: lax
          files: ["**/internal/run/**", "!$test"]
          deny:
            - {pkg: github.com/nestbox/nestbox, desc: see docs/design/architecture.md}
          allow:
            - github.com/nestbox/nestbox/agent
            - github.com/nestbox/nestbox/internal/base
            - github.com/nestbox/nestbox/internal/container$
            - github.com/nestbox/nestbox/internal/container/protocol
            - github.com/nestbox/nestbox/internal/journal
            - github.com/nestbox/nestbox/internal/model
            - github.com/nestbox/nestbox/internal/policy
            - github.com/nestbox/nestbox/internal/run
            - github.com/nestbox/nestbox/internal/workspace
        sandbox:
          list-mode: lax
          files: ["**/sandbox/*.go", "!$test"]
          deny:
            - {pkg: github.com/nestbox/nestbox, desc: see docs/design/architecture.md}
          allow:
            - github.com/nestbox/nestbox/internal/base
            - github.com/nestbox/nestbox/internal/container$
            - github.com/nestbox/nestbox/internal/container/backend
            - github.com/nestbox/nestbox/internal/container/protocol
        orchestrator:
          list-mode: lax
          files: ["**/orchestrator/*.go", "!$test"]
          deny:
            - {pkg: github.com/nestbox/nestbox/internal/app, desc: see docs/design/architecture.md}
            - {pkg: github.com/nestbox/nestbox/internal/container/docker, desc: see docs/design/architecture.md}
        app:
          list-mode: lax
          files: ["**/internal/app/**", "!$test"]
          deny:
            - {pkg: github.com/nestbox/nestbox/internal/run$, desc: see docs/design/architecture.md}
            - {pkg: github.com/nestbox/nestbox/internal/container/docker, desc: see docs/design/architecture.md}
        docker-sdk:
          list-mode: lax
          files: ["$all", "!**/internal/container/docker/**", "!$test"]
          deny:
            - {pkg: github.com/docker/docker, desc: see docs/design/architecture.md}
            - {pkg: github.com/docker/cli, desc: see docs/design/architecture.md}
        go-openai:
          list-mode: lax
          files: ["$all", "!**/internal/model/**", "!$test"]
          deny:
            - {pkg: github.com/sashabaranov/go-openai, desc: see docs/design/architecture.md}
        official-sdks:
          list-mode: lax
          files: ["$all", "!$test"]
          deny:
            - {pkg: github.com/anthropics/anthropic-sdk-go, desc: every container would pay for its start-up}
            - {pkg: github.com/openai/openai-go, desc: every container would pay for its start-up}
        urfave-cli:
          list-mode: lax
          files: ["$all", "!**/internal/app/cli/**", "!$test"]
          deny:
            - {pkg: github.com/urfave/cli, desc: see docs/design/architecture.md}
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
        - name: package-comments
  exclusions:
    presets:
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/nestbox/nestbox
