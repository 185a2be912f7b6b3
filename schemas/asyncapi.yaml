asyncapi: 3.0.0
info:
  title: Chartstream
  version: 0.1.0
defaultContentType: application/json
channels:
  notes.raw:
    address: chartstream.notes.raw
    description: Messages as received from the feeds.
    messages:
      IncomingNote:
        payload:
          $ref: ./notes.raw.json
  notes:
    address: chartstream.notes
    description: Each revision of each note, keyed by source and id.
    messages:
      Note:
        payload:
          $ref: ./notes.json
  features:
    address: chartstream.features
    description: Notes with their sections and vectors.
    messages:
      Features:
        payload:
          $ref: ./features.json
  assignments:
    address: chartstream.assignments
    description: Notes with their clusters and coverage.
    messages:
      Assignment:
        payload:
          $ref: ./assignments.json
  entities:
    address: chartstream.entities
    description: The results. Upsert by source, id and patient, and drop lower revisions.
    messages:
      Result:
        payload:
          $ref: ./entities.json
  entities.deidentified:
    address: chartstream.entities.deidentified
    description: The results without identifiers, if CHARTSTREAM_DEIDENTIFY is set.
    messages:
      Result:
        payload:
          $ref: ./entities.deidentified.json
  observations:
    address: chartstream.observations
    description: Per-note input to the monitor, without text or ids.
    messages:
      Observation:
        payload:
          $ref: ./observations.json
  clusters:
    address: chartstream.clusters
    description: The monitor's snapshots. Read committed records only.
    messages:
      Checkpoint:
        payload:
          $ref: ./clusters.json
  drift:
    address: chartstream.drift
    description: Drift events. Read committed records only.
    messages:
      DriftEvent:
        payload:
          $ref: ./drift.json
  control:
    address: chartstream.control
    description: 'Model deployments: the bundle that is serving.'
    messages:
      ModelDeployment:
        payload:
          $ref: ./control.json
  dead-letters:
    address: chartstream.dead-letters
    description: Records that could not be processed, with the reason.
    messages:
      DeadLetter:
        payload:
          $ref: ./dead-letters.json
  replays:
    address: chartstream.replays
    description: The replay offset in dead-letters for each reason.
    messages:
      Replay:
        payload:
          $ref: ./replays.json
operations:
  receive-notes.raw:
    action: receive
    channel:
      $ref: '#/channels/notes.raw'
  send-notes:
    action: send
    channel:
      $ref: '#/channels/notes'
  send-features:
    action: send
    channel:
      $ref: '#/channels/features'
  send-assignments:
    action: send
    channel:
      $ref: '#/channels/assignments'
  send-entities:
    action: send
    channel:
      $ref: '#/channels/entities'
  send-entities.deidentified:
    action: send
    channel:
      $ref: '#/channels/entities.deidentified'
  send-observations:
    action: send
    channel:
      $ref: '#/channels/observations'
  send-clusters:
    action: send
    channel:
      $ref: '#/channels/clusters'
  send-drift:
    action: send
    channel:
      $ref: '#/channels/drift'
  send-control:
    action: send
    channel:
      $ref: '#/channels/control'
  send-dead-letters:
    action: send
    channel:
      $ref: '#/channels/dead-letters'
  send-replays:
    action: send
    channel:
      $ref: '#/channels/replays'
