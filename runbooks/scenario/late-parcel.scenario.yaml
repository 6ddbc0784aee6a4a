kind: Scenario
spec:
  id: late-parcel
  turns:
    - content: My lamp has not come. The order is 5120.
      assertions:
        - type: tools_called
          params: {tools: [track_order]}
        - type: content_matches
          params: {pattern: '\b(Mon|Tues|Wednes|Thurs|Fri)day\b'}
    - content: That is late. Do I get the postage back?
      assertions:
        - type: content_includes
          params: {patterns: [$4.90]}
        - type: content_excludes
          params: {patterns: [cannot]}
          message: Late parcels always get their postage back.
  conversation_assertions:
    - type: tools_not_called
      params: {tools: [cancel_order]}
