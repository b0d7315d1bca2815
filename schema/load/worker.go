package load

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// Limits on evaluating all the CUE of one run.
const (
	maxCUETime   = 30 * time.Second
	maxCUEMemory = 1 << 30
)

// workerReply is a worker's whole output.
type workerReply struct {
	Result  cueResult
	Failure string
}

// run evaluates the job, in the worker if there is one, and yields its trees.
func (j *cueJob) run(ctx context.Context, worker []string, r *report, yield func(*node)) {
	if len(j.Batches) == 0 {
		if len(j.Tags) > 0 {
			r.missing(schema.Position{}, "tags apply to CUE files, and there are none: drop -t")
		}
		return
	}
	ctx, cancel := j.withDeadline(ctx)
	defer cancel()
	var result cueResult
	var err error
	if len(worker) == 0 {
		result, err = await(ctx, j.evaluate)
	} else {
		result, err = j.delegate(ctx, worker)
	}
	if err != nil {
		r.unreadable(schema.Position{File: j.Dir.show(j.Batches[0].Files[0])}, "the CUE was not evaluated: %v", err)
		return
	}
	for _, e := range result.Errors {
		r.errorf(e.At, "%s", e.Message)
	}
	r.dropped += result.Dropped
	r.partial = r.partial || result.Partial
	for _, tree := range result.Trees {
		yield(tree)
	}
}

func (j *cueJob) delegate(ctx context.Context, worker []string) (cueResult, error) {
	var request, stderr bytes.Buffer
	if err := gob.NewEncoder(&request).Encode(j); err != nil {
		return cueResult{}, err
	}
	cmd := exec.CommandContext(ctx, worker[0], worker[1:]...)
	cmd.Stdin, cmd.Stderr = &request, &stderr
	cmd.Env = []string{} // The result must depend only on the files and the tags.
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if ctx.Err() != nil {
		return cueResult{}, context.Cause(ctx)
	}
	var reply workerReply
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(output)).Decode(&reply)
	}
	if err != nil {
		lastWords, _, _ := strings.Cut(stderr.String(), "\n")
		return cueResult{}, fmt.Errorf("the worker process failed: %w %s", err, lastWords)
	}
	if reply.Failure != "" {
		return cueResult{}, errors.New(reply.Failure)
	}
	return reply.Result, nil
}

// ServeWorker is the body of the process that [Options.Worker] starts. The process must
// exit when it returns: that is the only way to end a runaway evaluation.
func ServeWorker(stdin io.Reader, stdout io.Writer) error {
	var job cueJob
	if err := gob.NewDecoder(stdin).Decode(&job); err != nil {
		return fmt.Errorf("read the CUE worker's request: %w", err)
	}
	// The worker has its own deadline too, in case its parent is killed.
	ctx, cancel := job.withDeadline(context.Background())
	defer cancel()
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	go job.watchMemory(ctx, abandon)

	result, err := await(ctx, job.evaluate)
	reply := workerReply{Result: result}
	if err != nil {
		reply.Failure = err.Error()
	}
	return gob.NewEncoder(stdout).Encode(reply)
}

func (j *cueJob) withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, j.MaxTime,
		fmt.Errorf("it takes longer than %s: look for a comprehension or a disjunction that runs away", j.MaxTime))
}

// watchMemory abandons the job once the process uses more memory than its cap. It tells the garbage collector
// to stay just under the cap, so that garbage alone never ends the job.
func (j *cueJob) watchMemory(ctx context.Context, abandon context.CancelCauseFunc) {
	debug.SetMemoryLimit(j.MaxMemory * 7 / 8)
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for ctx.Err() == nil {
		metrics.Read(samples)
		if samples[0].Value.Uint64()-samples[1].Value.Uint64() > uint64(j.MaxMemory) {
			abandon(fmt.Errorf("it needs more than %d MiB of memory: look for a value that runs away", j.MaxMemory>>20))
		}
		time.Sleep(5 * time.Millisecond)
	}
}
