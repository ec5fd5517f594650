package openstacktest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
)

// taskTime ends a task that no client looks at.
const taskTime = 5 * time.Second

// task is what Nova does to a server after it has answered. It lasts until a
// client has met it once, so that no test waits and none skips the state.
type task struct {
	until  time.Time
	finish func()
}

func (n *nova) begin(s *server, status, taskState string, finish func()) {
	s.Status, s.TaskState, s.updated = status, taskState, time.Now()
	s.task = &task{time.Now().Add(taskTime), finish}
	if !slices.Contains(n.busy, s) {
		n.busy = append(n.busy, s)
	}
}

// meet notes that a client has seen the server as it is.
func (s *server) meet() {
	if s.task != nil {
		s.task.until = time.Time{}
	}
}

// settle finishes the tasks that are due.
func (n *nova) settle() {
	n.busy = slices.DeleteFunc(n.busy, func(s *server) bool {
		if t := s.task; t != nil && !time.Now().Before(t.until) {
			s.task, s.booting, s.TaskState, s.updated = nil, false, "", time.Now()
			t.finish()
		}
		return s.task == nil
	})
}

// withServer makes a handler for the server in the path.
func (n *nova) withServer(handle func(*call, *server) reply) handler {
	return func(c *call) reply {
		s := n.byID[strings.ToLower(c.args[0])]
		switch {
		case s != nil && !s.deleted && (s.CellDown || c.token.project == nil):
			return computeError(http.StatusInternalServerError, "Unexpected API Error.\n<class 'nova.exception.NovaException'>")
		case s == nil || s.deleted || s.ProjectID != c.token.projectID():
			return computeError(http.StatusNotFound, "Instance %s could not be found.", c.args[0])
		}
		return handle(c, s)
	}
}

func (n *nova) deleteServer(_ *call, s *server) reply {
	if s.task != nil && s.TaskState == "deleting" {
		s.meet()
	} else {
		n.begin(s, s.Status, "deleting", func() { n.remove(s) })
	}
	return reply{status: http.StatusNoContent}
}

// powerAction leads from one of some statuses to another. The status during it
// is the old one, unless it has its own.
type powerAction struct {
	from                  []string
	taskState, during, to string
}

func powerActionOf(name, rebootType string) (action powerAction, known bool) {
	active := []string{"ACTIVE"}
	action, known = map[string]powerAction{
		"os-stop":    {[]string{"ACTIVE", "ERROR"}, "powering-off", "", "SHUTOFF"},
		"os-start":   {[]string{"SHUTOFF"}, "powering-on", "", "ACTIVE"},
		"pause":      {active, "pausing", "", "PAUSED"},
		"unpause":    {[]string{"PAUSED"}, "unpausing", "", "ACTIVE"},
		"suspend":    {active, "suspending", "", "SUSPENDED"},
		"resume":     {[]string{"SUSPENDED"}, "resuming", "", "ACTIVE"},
		"rebootSOFT": {active, "rebooting", "REBOOT", "ACTIVE"},
		"rebootHARD": {[]string{"ACTIVE", "SHUTOFF", "PAUSED", "SUSPENDED", "ERROR"}, "rebooting_hard", "HARD_REBOOT", "ACTIVE"},
	}[name+strings.ToUpper(rebootType)]
	return action, known
}

func (n *nova) actOnServer(c *call, s *server) reply {
	var body map[string]json.RawMessage
	if json.Unmarshal(c.body, &body) != nil || len(body) != 1 {
		return computeError(http.StatusBadRequest, "Malformed request body")
	}
	var name string
	for name = range body {
	}
	var reboot struct{ Type string }
	_ = json.Unmarshal(body["reboot"], &reboot) // Without a type, there is no such action.
	action, known := powerActionOf(name, reboot.Type)
	vm, _, _ := serverStates(s.Status)
	switch {
	case !known && name == "reboot":
		return badComputeField("type")
	case !known:
		return c.unknown("the action " + name)
	case !slices.Contains(action.from, s.Status), s.Status == "ERROR" && s.Host == "":
		s.meet()
		return computeError(http.StatusConflict, "Cannot '%s' instance %s while it is in vm_state %s", strings.TrimPrefix(name, "os-"), s.ID, vm)
	case s.TaskState != "":
		s.meet()
		return computeError(http.StatusConflict, "Cannot '%s' instance %s while it is in task_state %s",
			strings.TrimPrefix(name, "os-"), s.ID, s.TaskState)
	}
	if action.during == "" {
		action.during = s.Status
	}
	n.begin(s, action.during, action.taskState, func() { s.Status = action.to })
	return reply{status: http.StatusAccepted}
}
