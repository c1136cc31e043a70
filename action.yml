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
  until:
    description: A command that must pass before the result counts.
  until-tries:
    description: How many times the result may be checked.
  until-timeout:
    description: Time for one check.
  protect:
    description: Globs of the paths that the agent must leave as they are, one a line.
  attempts:
    description: How many private copies work on the task. It needs until.
  pick:
    description: Which passing attempt lands (first or smallest).
  schema:
    description: A JSON Schema file that the answer must fit.
  branch:
    description: A new branch that gets the result, in place of the checkout's files.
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
    description: The path of an installed nestbox. Without it or release, the action builds its own with the runner's Go.
  release:
    description: The URL or the path of a release's archive for this runner.
  release-sha256:
    description: The archive's line in SHA256SUMS, or only its digest. A URL needs it.

outputs:
  answer:
    description: The model's answer. It is untrusted text.
    value: ${{ steps.run.outputs.answer }}
  status:
    description: ok, unverified, failed, conflict, budget, sandbox or interrupted.
    value: ${{ steps.run.outputs.status }}
  checked:
    description: true if the result passed a check or a schema.
    value: ${{ steps.run.outputs.checked }}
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
        INPUT_UNTIL: ${{ inputs.until }}
        INPUT_UNTIL_TRIES: ${{ inputs.until-tries }}
        INPUT_UNTIL_TIMEOUT: ${{ inputs.until-timeout }}
        INPUT_PROTECT: ${{ inputs.protect }}
        INPUT_ATTEMPTS: ${{ inputs.attempts }}
        INPUT_PICK: ${{ inputs.pick }}
        INPUT_SCHEMA: ${{ inputs.schema }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_MAX_STEPS: ${{ inputs.max-steps }}
        INPUT_MAX_TOKENS: ${{ inputs.max-tokens }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_DEADLINE: ${{ inputs.deadline }}
        INPUT_REPLAY: ${{ inputs.replay }}
        INPUT_PROGRAM: ${{ inputs.program }}
        INPUT_RELEASE: ${{ inputs.release }}
        INPUT_RELEASE_SHA256: ${{ inputs.release-sha256 }}
