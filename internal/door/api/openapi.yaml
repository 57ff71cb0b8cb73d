openapi: 3.1.0
info:
  title: Patchouli
  version: v1
  description: >
    The plain HTTP routes of a node. Escape any byte of a name with %, and always a slash.
    Transactions, users, quotas and dumps are in the protobuf schema, whose calls take JSON too.
security:
  - {}
  - password: []
  - token: []
paths:
  /v1/{namespace}/atoms/{key}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/key"
    get:
      operationId: getAtom
      summary: Read an atom.
      responses:
        "200": {$ref: "#/components/responses/Value"}
        default: {$ref: "#/components/responses/Failure"}
    put:
      operationId: putAtom
      summary: Write an atom, in place of a key of any type.
      parameters:
        - $ref: "#/components/parameters/ttl"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      requestBody: {$ref: "#/components/requestBodies/Value"}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: incrementAtom
      summary: Add to the integer in an atom.
      parameters:
        - $ref: "#/components/parameters/increment"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "200": {$ref: "#/components/responses/Sum"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteAtom
      summary: Delete the key, whatever its type.
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/{namespace}/dicts/{key}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/key"
    get:
      operationId: getDict
      summary: Read a whole dict, or with any parameter a page of it.
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/count"
      responses:
        "200": {$ref: "#/components/responses/Listing"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteDict
      summary: Delete the key, whatever its type.
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/{namespace}/dicts/{key}/{field}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/key"
      - $ref: "#/components/parameters/field"
    get:
      operationId: getField
      summary: Read a field.
      responses:
        "200": {$ref: "#/components/responses/Value"}
        default: {$ref: "#/components/responses/Failure"}
    put:
      operationId: putField
      summary: Write a field.
      parameters:
        - $ref: "#/components/parameters/ttl"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      requestBody: {$ref: "#/components/requestBodies/Value"}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: incrementField
      summary: Add to the integer in a field.
      parameters:
        - $ref: "#/components/parameters/increment"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "200": {$ref: "#/components/responses/Sum"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteField
      summary: Delete a field.
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/{namespace}/sets/{key}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/key"
    get:
      operationId: getSet
      summary: Read a whole set, or with any parameter a page of it.
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/count"
      responses:
        "200": {$ref: "#/components/responses/Listing"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteSet
      summary: Delete the key, whatever its type.
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/{namespace}/sets/{key}/{member}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/key"
      - $ref: "#/components/parameters/member"
    get:
      operationId: getMember
      summary: Test for a member.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
    put:
      operationId: putMember
      summary: Add a member.
      parameters:
        - $ref: "#/components/parameters/ttl"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteMember
      summary: Remove a member.
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/{namespace}/lists/{key}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/key"
    get:
      operationId: getList
      summary: Read a whole list, or a range of it.
      parameters:
        - $ref: "#/components/parameters/start"
        - $ref: "#/components/parameters/stop"
      responses:
        "200": {$ref: "#/components/responses/Values"}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: postList
      summary: Push the body, pop a value, or with pop and to move one.
      parameters:
        - $ref: "#/components/parameters/push"
        - $ref: "#/components/parameters/pop"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      requestBody: {$ref: "#/components/requestBodies/Value"}
      responses:
        "200": {$ref: "#/components/responses/PushedOrPopped"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteList
      summary: Delete the key, whatever its type.
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/{namespace}/lists/{key}/{position}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/key"
      - $ref: "#/components/parameters/position"
    get:
      operationId: getListValue
      summary: Read the value at a position.
      responses:
        "200": {$ref: "#/components/responses/Value"}
        default: {$ref: "#/components/responses/Failure"}
    put:
      operationId: putListValue
      summary: Replace the value at a position.
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      requestBody: {$ref: "#/components/requestBodies/Value"}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/{namespace}/sorted-sets/{key}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/key"
    get:
      operationId: getSortedSet
      summary: Read a whole sorted set, a range of ranks or of scores, or an unordered page.
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/start"
        - $ref: "#/components/parameters/stop"
        - $ref: "#/components/parameters/low"
        - $ref: "#/components/parameters/high"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/count"
      responses:
        "200": {$ref: "#/components/responses/Ranking"}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: popSortedSet
      summary: Pop a member.
      parameters:
        - $ref: "#/components/parameters/popMember"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "200": {$ref: "#/components/responses/Member"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteSortedSet
      summary: Delete the key, whatever its type.
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/{namespace}/sorted-sets/{key}/{member}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/key"
      - $ref: "#/components/parameters/member"
    get:
      operationId: getScore
      summary: Read a member's score and rank.
      parameters:
        - $ref: "#/components/parameters/from"
      responses:
        "200": {$ref: "#/components/responses/Score"}
        default: {$ref: "#/components/responses/Failure"}
    put:
      operationId: putScore
      summary: Write a member's score.
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      requestBody: {$ref: "#/components/requestBodies/Score"}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: incrementScore
      summary: Add to a member's score.
      parameters:
        - $ref: "#/components/parameters/incrementScore"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "200": {$ref: "#/components/responses/Score"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteScore
      summary: Remove a member.
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/{namespace}/keys:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getKeys
      summary: Read a page of the keys.
      parameters:
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/count"
      responses:
        "200": {$ref: "#/components/responses/Listing"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/{namespace}/keys/{key}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/key"
    get:
      operationId: getKey
      summary: Read a key's type, version and TTL.
      responses:
        "200": {$ref: "#/components/responses/Key"}
        default: {$ref: "#/components/responses/Failure"}
    patch:
      operationId: patchKey
      summary: Replace a key's TTL.
      parameters:
        - $ref: "#/components/parameters/ttl"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteKey
      summary: Delete a key.
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Idempotency-Key"
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/{namespace}/commands:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: command
      summary: Run any command on data.
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
      requestBody: {$ref: "#/components/requestBodies/Command"}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/status:
    get:
      operationId: getStatus
      summary: Describe the cluster as this node sees it.
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/plans:
    get:
      operationId: listPlans
      summary: List the last few plans.
      responses:
        "200": {$ref: "#/components/responses/Plans"}
        default: {$ref: "#/components/responses/Failure"}
    post:
      operationId: startPlan
      summary: Start a change.
      requestBody: {$ref: "#/components/requestBodies/Change"}
      responses:
        "201": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/plans/dry-run:
    post:
      operationId: dryRun
      summary: Plan a change, and change nothing.
      requestBody: {$ref: "#/components/requestBodies/Change"}
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/plans/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      operationId: getPlan
      summary: Read a plan.
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/plans/{id}/pause:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      operationId: pausePlan
      summary: Pause a plan.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/plans/{id}/resume:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      operationId: resumePlan
      summary: Resume a plan.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/plans/{id}/cancel:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      operationId: cancelPlan
      summary: Cancel a plan.
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/settings:
    get:
      operationId: getSettings
      summary: Read the cluster's settings.
      responses:
        "200": {$ref: "#/components/responses/Settings"}
        default: {$ref: "#/components/responses/Failure"}
    patch:
      operationId: patchSettings
      summary: Change the settings that are given.
      requestBody: {$ref: "#/components/requestBodies/Settings"}
      responses:
        "204": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Failure"}
  /readyz:
    get:
      operationId: ready
      summary: Say whether the node can serve every slot.
      security: []
      responses:
        "200": {description: It can.}
        "503": {description: "It cannot, or is about to stop."}
  /livez:
    get:
      operationId: live
      summary: Say whether the node runs, whatever the state of its cluster.
      security: []
      responses:
        "200": {description: It does.}
        "503": {description: It has stopped.}
components:
  securitySchemes:
    password: {type: http, scheme: basic}
    token: {type: http, scheme: bearer}
  parameters:
    namespace: {name: namespace, in: path, required: true, schema: {type: string}}
    key: {name: key, in: path, required: true, schema: {type: string}}
    field: {name: field, in: path, required: true, schema: {type: string}}
    member: {name: member, in: path, required: true, schema: {type: string}}
    position: {name: position, in: path, required: true, schema: {type: integer}, description: "From 0 at the front, or from -1 at the back."}
    id: {name: id, in: path, required: true, schema: {type: string}, description: "A plan's number, or for GET the word latest."}
    ttl:
      name: ttl
      in: query
      schema: {type: string, examples: [30s, 1h30m, "-1"]}
      description: A duration, or a number of seconds. A negative one means never, as does none.
    increment: {name: increment, in: query, required: true, schema: {type: integer, format: int64}}
    cursor: {name: cursor, in: query, schema: {type: string}, description: "0 at first, then that of the last page."}
    match: {name: match, in: query, schema: {type: string}, description: A Redis glob.}
    count: {name: count, in: query, schema: {type: integer, default: 256}, description: About how many to look at.}
    start: {name: start, in: query, schema: {type: integer, default: 0}, description: The first position or rank. A negative one counts from the far end.}
    stop: {name: stop, in: query, schema: {type: integer, default: -1}, description: The last position or rank.}
    push: {name: push, in: query, schema: {enum: [front, back]}, description: Where to add. A move adds at the back by default.}
    pop: {name: pop, in: query, schema: {enum: [front, back]}, description: Where to take from.}
    to: {name: to, in: query, schema: {type: string}, description: The list that gets the popped value.}
    wait: {name: wait, in: query, schema: {type: string, examples: [500ms, "10"]}, description: "How long to wait for something to pop, up to 30 seconds."}
    popMember: {name: pop, in: query, required: true, schema: {enum: [lowest, highest]}}
    from: {name: from, in: query, schema: {enum: [lowest, highest], default: lowest}, description: The end that comes first.}
    low: {name: low, in: query, schema: {type: number}, description: The lowest score to read.}
    high: {name: high, in: query, schema: {type: number}, description: The highest score to read.}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1}, description: The most members to read by score.}
    incrementScore: {name: increment, in: query, required: true, schema: {type: number}}
    If-Match:
      name: If-Match
      in: header
      schema: {type: string}
      description: Write only if the key has this ETag, or with * if what the path names exists.
    If-None-Match: {name: If-None-Match, in: header, schema: {type: string}, description: The opposite of If-Match.}
    Idempotency-Key:
      name: Idempotency-Key
      in: header
      schema: {type: string, minLength: 1, maxLength: 256}
      description: For ten minutes, the same request with the same key gets the first answer, through any node.
  headers:
    ETag: {schema: {type: string}, description: The key's version.}
    Patchouli-TTL: {schema: {type: string}, description: "The time that the key has left, if it expires."}
  requestBodies:
    Value:
      description: Any bytes, of any media type.
      content: {"*/*": {}}
    Score:
      required: true
      description: A decimal number, Infinity or -Infinity.
      content: {text/plain: {example: "1.5"}}
    Command:
      required: true
      content:
        application/json:
          schema: {type: array, minItems: 1, items: {oneOf: [{$ref: "#/components/schemas/Text"}, {type: number}]}}
          example: [INCRBY, visits, 2]
    Change:
      required: true
      content: {application/json: {schema: {type: object, required: [kind], description: The message Change.}}}
    Settings:
      required: true
      content: {application/json: {schema: {type: object, description: The message UpdateSettingsRequest.}}}
  responses:
    Done:
      description: Done. The PUT of an atom gives its ETag.
    Value:
      description: The bytes. Only an atom's come with the headers.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
        Patchouli-TTL: {$ref: "#/components/headers/Patchouli-TTL"}
      content: {application/octet-stream: {}}
    Key:
      description: The key exists.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
        Patchouli-TTL: {$ref: "#/components/headers/Patchouli-TTL"}
      content: {application/json: {schema: {type: object, properties: {type: {type: string, examples: [atom, dict, set, list, sorted-set]}}}}}
    Sum:
      description: The new value.
      content: {application/json: {schema: {type: object, properties: {value: {type: integer, format: int64}}}}}
    Listing:
      description: One of keys, fields and members. A page has a cursor, which is "0" on the last.
      content:
        application/json:
          schema:
            type: object
            properties:
              cursor: {type: string}
              keys: {type: array, items: {$ref: "#/components/schemas/Text"}}
              members: {type: array, items: {$ref: "#/components/schemas/Text"}}
              fields:
                type: array
                items:
                  type: object
                  properties:
                    name: {$ref: "#/components/schemas/Text"}
                    value: {$ref: "#/components/schemas/Text"}
    Values:
      description: The values asked for, and the length of the whole list.
      content:
        application/json:
          schema: {type: object, properties: {values: {type: array, items: {$ref: "#/components/schemas/Text"}}, length: {type: integer}}}
    PushedOrPopped:
      description: The new length after a push, or else the value.
      content:
        application/json: {schema: {type: object, properties: {length: {type: integer}}}}
        application/octet-stream: {}
    Ranking:
      description: The members, with the length of the whole set or, for a page, a cursor.
      content:
        application/json:
          schema:
            type: object
            properties:
              cursor: {type: string}
              members: {type: array, items: {$ref: "#/components/schemas/Member"}}
              length: {type: integer}
    Member:
      description: The member that was popped.
      content: {application/json: {schema: {$ref: "#/components/schemas/Member"}}}
    Score:
      description: The score. Only a read gives the rank.
      content: {application/json: {schema: {type: object, properties: {score: {$ref: "#/components/schemas/Score"}, rank: {type: integer}}}}}
    Result:
      description: The command's reply.
      content: {application/json: {schema: {type: object, properties: {result: {$ref: "#/components/schemas/Reply"}}}}}
    Status:
      description: The message GetStatusResponse of the schema, with its own field names and plain numbers.
      content: {application/json: {schema: {type: object}}}
    Plans:
      description: The message ListPlansResponse of the schema, with its own field names and plain numbers.
      content: {application/json: {schema: {type: object}}}
    Plan:
      description: The message Plan of the schema, with its own field names and plain numbers.
      content: {application/json: {schema: {type: object}}}
    Settings:
      description: The message Settings of the schema, with its own field names and plain numbers.
      content: {application/json: {schema: {type: object}}}
    Failure:
      description: >
        400 bad input, 401 no user, 403 no right, 404 not found, 409 wrong type or a refused change,
        412 a condition does not hold, 413 too large, 507 over a quota, 503 not applied, 504 outcome unknown.
      content:
        application/json:
          schema:
            type: object
            required: [outcome, error]
            properties:
              outcome: {enum: [refused, not-applied, unknown]}
              error: {type: string}
              code: {type: string, description: The error's first word in the Redis protocol.}
  schemas:
    Text:
      description: Any bytes. The node sends a string if they are UTF-8.
      oneOf:
        - type: string
        - {type: object, required: [base64], properties: {base64: {type: string, contentEncoding: base64}}}
    Score:
      oneOf: [{type: number}, {enum: [Infinity, -Infinity]}]
    Member:
      type: object
      properties:
        member: {$ref: "#/components/schemas/Text"}
        score: {$ref: "#/components/schemas/Score"}
    Reply:
      description: In the array for a map, keys and values alternate.
      oneOf:
        - type: "null"
        - type: integer
        - $ref: "#/components/schemas/Text"
        - {type: array, items: {$ref: "#/components/schemas/Reply"}}
