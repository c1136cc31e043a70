name: nestbox
description: Give a task to an agent whose every command runs in a single-use container.
branding:
  icon: box
  color: green

inputs:
  task:
    description: What to do. Needed unless replay is given.
  api-key:
    description: The model's key, from a secret.
  model:
    description: The model's name.
  provider:
    description: A provider's preset, such as openai or anthropic.
  base-url:
    description: The URL of an OpenAI-compatible server.
  workspace:
    description: The directory to work in. The default is the checkout.
  config:
    description: A file of settings.
  image:
    description: host, toolbox, or any image with a shell.
  read-only:
    description: true mounts the workspace read-only.
  approve:
    description: The highest tier that runs (none, low, medium or high). The rest is refused, as nobody can be asked.
  allow-hosts:
    description: The hosts that commands may reach, one a line.
  max-steps:
    description: Model calls of one agent.
  max-tokens:
    description: Tokens of all agents.
  max-cost:
    description: Money that all agents may spend.
  deadline:
    description: Time for the whole run.
  replay:
    description: A recorded run to replay, with no model.
  program:
    description: The path of an installed nestbox. Without it, the action builds its own with the runner's Go.

outputs:
  answer:
    description: The model's answer. It is untrusted text.
    value: ${{ steps.run.outputs.answer }}
  status:
    description: ok, failed, conflict, budget, sandbox or interrupted.
    value: ${{ steps.run.outputs.status }}
  exit-code:
    description: nestbox's exit code, which is also the step's.
    value: ${{ steps.run.outputs.exit-code }}
  artifacts:
    description: A directory with report.html, events.jsonl and changes.patch.
    value: ${{ steps.run.outputs.artifacts }}

runs:
  using: composite
  steps:
    - id: run
      shell: bash
      # An expression in this line would become shell text. Inputs travel as environment variables.
      run: exec "$GITHUB_ACTION_PATH/scripts/action"
      env:
        INPUT_TASK: ${{ inputs.task }}
        INPUT_API_KEY: ${{ inputs.api-key }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_PROVIDER: ${{ inputs.provider }}
        INPUT_BASE_URL: ${{ inputs.base-url }}
        INPUT_WORKSPACE: ${{ inputs.workspace }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_IMAGE: ${{ inputs.image }}
        INPUT_READ_ONLY: ${{ inputs.read-only }}
        INPUT_APPROVE: ${{ inputs.approve }}
        INPUT_ALLOW_HOSTS: ${{ inputs.allow-hosts }}
        INPUT_MAX_STEPS: ${{ inputs.max-steps }}
        INPUT_MAX_TOKENS: ${{ inputs.max-tokens }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_DEADLINE: ${{ inputs.deadline }}
        INPUT_REPLAY: ${{ inputs.replay }}
        INPUT_PROGRAM: ${{ inputs.program }}
