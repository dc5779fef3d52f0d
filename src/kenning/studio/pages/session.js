// One session, and the views of it.

import { call, useAction, useCall, useDraft } from '../api.js'
import { Forget } from '../parts/forget.js'
import { Badge, Dialog, Facts, Failure, Heading, Loaded, Tabs } from '../parts/ui.js'
import { href } from '../state.js'
import { html } from '../view.js'
import { hostName, moment, t } from '../words.js'
import { Commits } from './commits.js'
import { FamilyMap } from './map.js'
import { Handoff, Outline } from './outline.js'
import { Receipt } from './receipt.js'
import { Transcript } from './transcript.js'

/** Each view is given `session`: its summary, and for the transcript a page of its messages. */
const views = () => ({
  '': [t('Transcript'), Transcript],
  outline: [t('Outline'), Outline],
  receipt: [t('Receipt'), Receipt],
  commits: [t('Commits'), Commits],
  map: [t('Map'), FamilyMap],
  handoff: [t('Handoff'), Handoff],
})

/** @param {{id: string, query: Record<string, string>}} props */
export function Session({ id, query }) {
  const [tab, message] = [Object.hasOwn(views(), query.tab) ? query.tab : '', Number(query.message) || null]
  const found = useCall('sessions/page', { session: id, offset: Number(query.offset) || 0, message, brief: tab !== '' })
  const tabs = Object.fromEntries(Object.entries(views()).map(([name, [label]]) => [name, label]))
  const [, View] = views()[tab]
  return html`<div class="page">
    <a href=${href('sessions')}>‹ ${t('Sessions')}</a>
    <${Loaded} of=${found}>
      ${(session) =>
        html` <div class="stack tight">
            <${Heading} title=${session.title || session.id}>
              <${Rename} session=${session} /><${Forget}
                what=${{ session: session.id }}
                then=${() => (location.hash = href('sessions'))}
              />
            <//>
            <${Facts}
              of=${[
                html`<${Badge}>${hostName(session.host)}<//>`,
                t(session.project),
                moment(session.time),
                t('{n} message|{n} messages', { n: session.total }),
                html`<span class="address">${session.id}</span>`,
              ]}
            />
          </div>
          <${Tabs} label=${t('Views')} current=${tab} tabs=${tabs} link=${(tab) => href('sessions', id, { tab })} />
          ${(tab || Array.isArray(session.messages)) && html`<${View} session=${session} message=${message} />`}`}
    <//>
  </div>`
}

function Rename({ session }) {
  const [[title, setTitle], action] = [useDraft(`title ${session.id}`), useAction()]
  const save = (event) => {
    event.preventDefault()
    action.run(async () => (await call('sessions/rename', { id: session.id, title }), setTitle(null)))
  }
  return html`<button onClick=${() => setTitle(session.title)}>${t('Rename')}</button> ${
      title !== null &&
      html`<${Dialog} title=${t('Rename')} close=${() => setTitle(null)}>
        <form class="row" onSubmit=${save}>
          <input
            class="grow"
            autofocus
            required
            aria-label=${t('Title')}
            value=${title}
            onInput=${(event) => setTitle(event.target.value)}
          />
          <button class="primary">${t('Save')}</button>
        </form>
        <${Failure} error=${action.error} />
      <//>`
    }`
}
