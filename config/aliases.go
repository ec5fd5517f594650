package config

// olderNames gives the name that a key of clouds.yaml once had. Files in use still have them.
var olderNames = map[string]string{
	"project_name": "tenant_name",
	"project_id":   "tenant_id",
	"user_id":      "userid",
	"token":        "auth_token",
	"auth_type":    "auth_plugin",
	"profile":      "cloud",
	"openid_scope": "scope",

	"block_storage_endpoint_override": "volume_endpoint_override",
	"block_storage_endpoint":          "volume_endpoint",
	"block_storage_interface":         "volume_interface",
	"block_storage_region_name":       "volume_region_name",
}

// currentNames is the reverse of olderNames.
var currentNames = func() map[string]string {
	names := map[string]string{}
	for current, older := range olderNames {
		names[older] = current
	}
	return names
}()

// preferCurrent looks a key up under its current name and its older one. The older one counts only if
// the current one is empty. An empty one that overrides the older one's place clears it, as it would its own name.
func (l *loader) preferCurrent(name string, lookUp func(name string) setting) setting {
	olderName, ok := olderNames[name]
	if !ok {
		return lookUp(name)
	}
	current, older := lookUp(name), lookUp(olderName)
	if current.node != nil && current.empty() && current.rank > older.rank {
		return current
	}
	return l.prefer(current, older)
}

// prefer chooses between two keys that mean the same, and warns if they disagree.
func (l *loader) prefer(winner, other setting) setting {
	switch {
	case other.node == nil:
		return winner
	case winner.node == nil, winner.empty() && !other.empty():
		return other
	case !other.empty() && other.node.Value != winner.node.Value:
		l.warnings.add(other.place, nil, "is ignored, since %s means the same and has another value; remove one of them", winner.key)
	}
	return winner
}
