package main

import (
	"errors"
	"strconv"
)

// pidFlag is a process ID. It refuses 0, which would mean no choice, and what the API would cut to 32 bits.
type pidFlag int

func (p *pidFlag) Set(text string) error {
	pid, err := strconv.ParseInt(text, 10, 32)
	if err != nil || pid <= 0 {
		return errors.New("write a process ID, such as 4711")
	}
	*p = pidFlag(pid)
	return nil
}

func (p *pidFlag) String() string { return strconv.Itoa(int(*p)) }
func (p *pidFlag) Type() string   { return "int" }
