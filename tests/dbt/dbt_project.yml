name: bakery
profile: bakery
config-version: 2
flags: {send_anonymous_usage_stats: false}
models:
  bakery: {+materialized: table}
