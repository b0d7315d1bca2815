package main

import (
	"errors"
	"strconv"
)

// pidFlag is a process ID. It refuses 0, which stands for "not given", and any number that does not fit the
// API's 32 bits.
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
