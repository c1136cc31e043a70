# nestbox-command: 1
# intent: count lines
# explanation: wc counts them
# risk: low

wc -l <lines
