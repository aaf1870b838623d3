#: The work instruction. Edit it, then run: prego-export check BUNDLE
#: Lines that start with "#:" say what the correct runs showed. Teaching again renews
#: them, and keeps your rules and your own "#" comments. To make a learned
#: "after:" a stated one, remove the "#: " before it.
#:
#: What you state under a step always holds, in place of what was learned about it:
#:   after: [a, b]    all of its prerequisites; [] for none
#:   optional: true   it may be left out; false makes it required
#:   count: 4         exactly four times; also 2-4, or 2+
#:   variants: [a]    only these variants have it, and they must
#:   tool: true       a tool reports it, so the camera need not know it
#: Under a procedure, "learn: false" leaves only what you state.
#: A step that you add is required unless you say otherwise.

format: 1
#: The share of correct cycles that may raise an alarm.
alarm_budget: 0.05
procedures:
  default:
    #: Learned from 6 correct runs, all in one order.
    #: The evidence of the orders that a cycle breaks adds up; 3.8 is an alarm.
    steps:
      base:
        #: In 6 of 6 runs (required), once.
      wheel:
        #: In 6 of 6 runs (required), once.
        #: after: [base]  #: evidence 7.0: enforced
      cover:
        #: In 6 of 6 runs (required), once.
        #: after: [wheel]  #: evidence 7.0: enforced
      label:
        #: In 6 of 6 runs (required), once.
        #: after: [cover]  #: evidence 7.0: enforced
