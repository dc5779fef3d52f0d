// Documents and skills: the tree, what is in a file, and adding more.

import { call, finished, useCall } from '../api.js'
import { Forget } from '../parts/forget.js'
import { Icon } from '../parts/icons.js'
import { Badge, Card, Empty, Facts, Heading, Loaded, Pager, Prose } from '../parts/ui.js'
import { amend, href, project, refresh, scope, state } from '../state.js'
import { html, useRef, useState } from '../view.js'
import { moment, size, t } from '../words.js'

const PAGE = 240

/** @param {{item: string, query: Record<string, string>}} props */
export function Library({ item, query }) {
  const [[added, setAdded], [over, setOver], picker] = [useState({}), useState(false), useRef()]
  const own = (project() ? [project()] : state.projects).map((one) => [
    `viking://~/peers/${one.peer}/resources`,
    one.name,
  ])
  const shares = useCall('shares')
  const roots = [
    ...own,
    ['viking://~/resources', t('Every project')],
    ['viking://resources', t('Shared with the account')],
    ...(shares.data?.some((one) => one.kind !== 'skill') ? [['viking://agent/shared', t('Shared by teammates')]] : []),
  ]
  async function add(files) {
    const place = { ...scope(), general: !project() }
    const note = (name, outcome) => setAdded((now) => ({ ...now, [name]: outcome }))
    files.forEach((file) => note(file.name, {}))
    for (const file of files) {
      await upload(file, place).then(
        (done) => note(file.name, { done }),
        (error) => note(file.name, { error }),
      )
      refresh()
    }
  }
  const dropping = {
    onDragOver: (event) => (event.preventDefault(), setOver(true)),
    onDragLeave: () => setOver(false),
    onDrop: (event) => (event.preventDefault(), setOver(false), add([...event.dataTransfer.files])),
  }
  const outcome = ([name, { done, error }]) =>
    html`<li>
      <div class="row">
        <${Badge} tone=${done ? 'good' : error ? 'bad' : ''}
          >${done ? t('added') : error ? t('failed') : t('adding…')}<//
        ><b>${name}</b>
      </div>
      ${(done || error) && html`<p class="muted small">${done?.summary ?? error.message}</p>`}
    </li>`
  return html`<div class="page wide ${over ? 'dropping' : ''}" ...${dropping}>
    <${Heading} title=${t('Library')} about=${t('Documents and skills that agents can recall.')}>
      <button class="primary" onClick=${() => picker.current.click()}>${t('Add files')}</button>
      <input
        ref=${picker}
        type="file"
        multiple
        hidden
        onChange=${({ target }) => (add([...target.files]), (target.value = ''))}
      />
    <//>
    ${
      Object.keys(added).length > 0 &&
      html`<${Card} title=${t('Uploads')}
        ><ul class="list" aria-live="polite">
          ${Object.entries(added).map(outcome)}
        </ul><//
      >`
    }
    <div class="split narrow ${item ? 'open' : ''}">
      <div class="stack">
        <${Card} title=${t('Documents')}>
          <ul class="tree">
            ${roots.map(([uri, name]) => html`<${Folder} key=${uri} uri=${uri} name=${name} item=${item} isRoot unfolded=${roots.length < 8} />`)}
          </ul>
        <//>
        <${Skills} item=${item} />
      </div>
      <div class="stack">
        <a class="back" href=${href('library')}>‹ ${t('Library')}</a>
        ${
          item
            ? html`<${File} key=${item} uri=${item} offset=${Number(query.offset) || 0} />`
            : html`<div class="dropzone">
                <${Icon} name="file" />
                <p>
                  ${project() ? t('Drop files here to add them to {project}.', { project: project().name }) : t('Drop files here to add them for every project.')}
                </p>
                <p class="small">${t('Markdown, text, code, PDF, Word and HTML. For a folder, drop a zip of it.')}</p>
              </div>`
        }
      </div>
    </div>
  </div>`
}

/**
 * @param {File} file
 * @param {object} place
 */
async function upload(file, place) {
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => Promise.reject(new Error(t('It cannot be read. For a folder, drop a zip of it.'))))
  const form = new FormData()
  form.append('file', file)
  const { temp_file_id } = await call('upload', form)
  return finished((await call('add', { ...place, source: file.name, upload: temp_file_id })).job)
}

function Folder({ uri, name, item, isRoot, unfolded }) {
  const [[isOpen, setOpen], [offset, go]] = [useState(unfolded || item.startsWith(`${uri}/`)), useState(0)]
  const listed = useCall(isOpen && 'directory', { uri, offset })
  const entry = (one) =>
    one.folder
      ? html`<${Folder} key=${one.uri} ...${one} item=${item} />`
      : html`<li key=${one.uri}>
          <a href=${href('library', one.uri)} aria-current=${one.uri === item ? 'true' : undefined}
            ><${Icon} name="file" /><span>${one.name}</span></a
          >
        </li>`
  return html`<li>
    <div class="row tight">
      <button class="grow" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>
        <${Icon} name="folder" /><span>${name}</span>
      </button>
      ${isOpen && !isRoot && html`<${Forget} what=${{ uri, recursive: true }} then=${() => (location.hash = href('library'))} />`}
    </div>
    ${
      isOpen &&
      html`<${Loaded} of=${listed}>
        ${({ items, total }) =>
          html`<ul>
              ${items.map(entry)}${!total && html`<li class="muted small">${t('Empty')}</li>`}
            </ul>
            <${Pager} offset=${offset} size=${PAGE} total=${total} go=${go} />`}
      <//>`
    }
  </li>`
}

function Skills({ item }) {
  const row = (one) =>
    html`<li>
      <a href=${href('library', one.uri)} aria-current=${one.uri === item ? 'true' : undefined}>
        <span class="title">${one.name} ${one.shared && html`<${Badge}>${t('shared')}<//>`}</span
        ><span class="clamp muted small">${one.description}</span>
      </a>
    </li>`
  return html`<${Card} title=${t('Skills')}>
    <${Loaded} of=${useCall('skills')}>
      ${(all) =>
        all.length
          ? html`<ul class="list">
              ${all.map(row)}
            </ul>`
          : html`<p class="muted">${t('None yet. To add one, run')} <code>kenning skills add</code></p>`}
    <//>
  <//>`
}

function File({ uri, offset }) {
  const turn = (offset) => (amend({ offset }), scrollTo(0, 0))
  const skill = uri.match(/^(viking:\/\/(?:~|agent)\/skills\/[^/]+)\/SKILL\.md$/)?.[1]
  return html`<${Loaded} of=${useCall('open', { uri, offset })}>
    ${(file) =>
      html`<${Card}
        title=${(skill ?? uri).split('/').at(-1)}
        aside=${html`<${Forget} what=${skill ? { uri: skill, recursive: true } : { uri }} then=${() => (location.hash = href('library'))} />`}
      >
        <${Facts}
          of=${[t(file.kind), file.size && size(file.size), moment(file.time), html`<span class="address">${uri}</span>`]}
        />
        ${file.text ? html`<${Prose} of=${file} code />` : html`<${Empty}>${t('It holds no text.')}<//>`}
        <div class="row end">
          ${offset > 0 && html`<button onClick=${() => turn(0)}>${t('First page')}</button>`}
          ${file.next && html`<button onClick=${() => turn(file.next)}>${t('Next page')}</button>`}
        </div>
      <//>`}
  <//>`
}
