decls:
  # It ranges over maps, and sorts their keys before it writes them.
  encoding/json.Marshal: false
  # The order in which it copies leaves no trace.
  maps.Copy: false
