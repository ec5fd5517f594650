package nova

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// taskTime ends a task that no client looks at.
const taskTime = 5 * time.Second

// task is what Nova does to a server after it has answered. It lasts until a
// client has seen it once, so that no test waits and none skips the state.
type task struct {
	until  time.Time
	finish func()
}

func (n *Service) startTask(s *server, status, taskState string, finish func()) {
	s.Status, s.TaskState, s.updated = status, taskState, time.Now()
	s.task = &task{time.Now().Add(taskTime), finish}
	if !slices.Contains(n.withTasks, s) {
		n.withTasks = append(n.withTasks, s)
	}
}

// markSeen notes that a client has seen the server as it is.
func (s *server) markSeen() {
	if s.task != nil {
		s.task.until = time.Time{}
	}
}

// FinishDueTasks finishes the tasks that are due.
func (n *Service) FinishDueTasks() {
	n.withTasks = slices.DeleteFunc(n.withTasks, func(s *server) bool {
		if t := s.task; t != nil && !time.Now().Before(t.until) {
			s.task, s.booting, s.TaskState, s.updated = nil, false, "", time.Now()
			t.finish()
		}
		return s.task == nil
	})
}

// withServer makes a handler for the server in the path.
func (n *Service) withServer(handle func(*api.Call, *server) api.Reply) api.Handler {
	return func(c *api.Call) api.Reply {
		s := n.byID[strings.ToLower(c.Args[0])]
		switch {
		case s != nil && !s.deleted && (s.CellDown || c.ProjectID == ""):
			return refuse(http.StatusInternalServerError, "Unexpected API Error.\n<class 'nova.exception.NovaException'>")
		case s == nil || s.deleted || s.ProjectID != c.ProjectID:
			return refuse(http.StatusNotFound, "Instance %s could not be found.", c.Args[0])
		}
		return handle(c, s)
	}
}

// ifEditable lets a change of tags or metadata through if the server is active, paused, suspended or stopped.
func ifEditable(action string, handle func(*api.Call, *server) api.Reply) func(*api.Call, *server) api.Reply {
	return func(c *api.Call, s *server) api.Reply {
		if vm, _, _ := serverStates(s.Status); !slices.Contains([]string{"active", "paused", "suspended", "stopped"}, vm) {
			s.markSeen()
			return refuse(http.StatusConflict, "Cannot '%s' instance %s while it is in vm_state %s", action, s.ID, vm)
		}
		return handle(c, s)
	}
}

func (n *Service) deleteServer(_ *api.Call, s *server) api.Reply {
	if s.task != nil && s.TaskState == "deleting" {
		s.markSeen()
	} else {
		n.startTask(s, s.Status, "deleting", func() { n.remove(s) })
	}
	return api.Reply{Status: http.StatusNoContent}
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

func (n *Service) actOnServer(c *api.Call, s *server) api.Reply {
	var body map[string]json.RawMessage
	if json.Unmarshal(c.Body, &body) != nil || len(body) != 1 {
		return refuse(http.StatusBadRequest, "Malformed request body")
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
		return badField("type")
	case !known:
		return c.NotImplemented("the action " + name)
	case !slices.Contains(action.from, s.Status), s.Status == "ERROR" && s.Host == "":
		s.markSeen()
		return refuse(http.StatusConflict, "Cannot '%s' instance %s while it is in vm_state %s", strings.TrimPrefix(name, "os-"), s.ID, vm)
	case s.TaskState != "":
		s.markSeen()
		return refuse(http.StatusConflict, "Cannot '%s' instance %s while it is in task_state %s",
			strings.TrimPrefix(name, "os-"), s.ID, s.TaskState)
	}
	if action.during == "" {
		action.during = s.Status
	}
	n.startTask(s, action.during, action.taskState, func() { s.Status = action.to })
	return api.Reply{Status: http.StatusAccepted}
}
