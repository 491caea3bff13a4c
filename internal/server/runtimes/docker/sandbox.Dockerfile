# The default image of a sandbox. A worker builds it on first use; --base-image replaces the base,
# which needs Node.js 22 or later, npm, git and bash.
ARG BASE=node:22-bookworm
FROM ${BASE}
RUN npm install --global --no-audit --no-fund \
      @agentclientprotocol/claude-agent-acp@0.101.0 \
      @agentclientprotocol/codex-acp@2.13.0 \
      @google/gemini-cli@0.72.0 \
 && npm cache clean --force
