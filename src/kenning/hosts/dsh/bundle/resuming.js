// `/continue`: take up a turn that did not finish. It reads DSH's own log, so it needs no server.

import { message } from './messages.js'
import { isOn } from './settings.js'

const ENDINGS = {
  aborted: 'was stopped',
  forked: 'was forked before it finished',
  'max-tokens': 'was cut off at the output limit',
  error: 'failed with an error',
  blocked: 'was blocked',
  interrupted: 'was interrupted by a crash',
}
const ADVICE =
  'Carry on from where it ended, and do not repeat what is done. ' +
  'A tool call with no result may or may not have taken effect: check before you run it again.'

/**
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 */
export function registerContinue(ctx, server) {
  if (!isOn(server.home, 'continue_command')) return // The name is then free for another plugin.
  ctx.commands.register({
    name: 'continue',
    description: 'Resume a turn that was stopped, cut off, failed or crashed',
    handler({ agent }) {
      const refuse = (text) => ({ kind: 'error', text })
      if (!isOn(server.home, 'continue_command')) return refuse("/continue is switched off in Kenning's settings.")
      if (agent.status !== 'idle') return refuse('A turn is still running.')
      const events = agent.session.snapshotEvents()
      const last = events.findLast(({ type }) => type === 'turn/start' || type === 'turn/end')
      const ending = last && ENDINGS[last.type === 'turn/end' ? last.data.reason?.kind : 'interrupted']
      if (!ending)
        return refuse(`There is nothing to continue: ${last ? 'the last turn finished' : 'no turn has run'}.`)
      // DSH clears the todo list when a turn starts.
      const todos = events.findLast(({ type }) => type === 'todo/write')?.data.todos ?? []
      const open = todos.filter(({ status }) => status !== 'completed').map(({ content }) => `\n- ${content}`)
      const text = `The user asks you to continue your last turn, which ${ending}. ${ADVICE}`
      agent.followup(message(open.length ? `${text}\nOpen todos:${open.join('')}` : text, 'note', 'Continue'))
      return { kind: 'success', text: `Continuing the turn that ${ending}.` }
    },
  })
}
