decls:
  # It ranges over maps, and sorts their keys before it writes them.
  encoding/json.Marshal: false
  # The order in which it copies leaves no trace.
  maps.Copy: false
  # These reach a sync.Pool or a cache of types, as fmt.Sprintf does. Workflows print only to a strings.Builder.
  encoding/json.Unmarshal: false
  fmt.Fprintf: false
