package sidecar

const (
	channelOpenOk  = channelOpen + 1
	channelCloseOk = channelClose + 1
	txSelectOk     = txSelect + 1
	txCommitOk     = txCommit + 1
	txRollbackOk   = txRollback + 1

	workerFrames = 8192
)

// on makes a worker's frames for a channel.
type on uint16

func (c on) begin(m method) encoder { return begin(nil, uint16(c), m) }
func (c on) open() frame            { return c.begin(channelOpen).shortString("").end() }
func (c on) close() frame           { return c.begin(channelClose).short(200).shortString("").long(0).end() }
func (c on) recover(m method) frame { return c.begin(m).octet(1).end() }

func (c on) consume(queue, tag string, flags byte) frame {
	return c.begin(basicConsume).short(0).shortString(queue).shortString(tag).octet(flags).long(0).end()
}

func (c on) qos(count uint16, flags byte) frame {
	return c.begin(basicQos).long(0).short(count).octet(flags).end()
}

func (c on) declare(queue string, flags byte) frame {
	return c.begin(queueDeclare).short(0).shortString(queue).octet(flags).long(0).end()
}

func (c on) cancel(tag string, flags byte) frame {
	return c.begin(basicCancel).shortString(tag).octet(flags).end()
}

func (c on) get(queue string, flags byte) frame {
	return c.begin(basicGet).short(0).shortString(queue).octet(flags).end()
}

func (c on) settle(m method, tag uint64, flags byte) frame {
	return c.begin(m).longLong(tag).octet(flags).end()
}

func (c on) publish(queue string) frame {
	return c.begin(basicPublish).short(0).shortString("").shortString(queue).octet(0).end()
}

func (c on) header(size uint64) frame {
	return encoder{}.octet(frameHeader).short(uint16(c)).long(0).short(60).short(0).longLong(size).short(0).end()
}

func (c on) body(text string) frame {
	return encoder{}.octet(frameBody).short(uint16(c)).long(0).raw([]byte(text)).end()
}

const one = on(1)
