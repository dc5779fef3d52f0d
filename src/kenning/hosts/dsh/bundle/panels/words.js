// Everything that the panels say, in English and in Chinese.

/** @type {Record<string, [string, string]>} */
const WORDS = {
  memory: ['Memory', '记忆'],
  studio: ['Kenning Studio', 'Kenning Studio'],
  'studio.open': ['Open in Studio', '在 Studio 中打开'],
  down: ['Kenning cannot be reached', '无法连接 Kenning'],
  silent: ['No answer came. Is DSH still running?', '没有收到响应。DSH 是否仍在运行？'],
  start: ['Start it', '启动'],
  retry: ['Try now', '立即重试'],
  now: ['just now', '刚刚'],
  messages: ['{count} messages', '{count} 条消息'],
  'messages.one': ['1 message', '1 条消息'],
  'command.missing': ['{line} is not available here.', '此处无法使用 {line}。'],

  pill: ['Memory of this conversation', '本对话的记忆'],
  'pill.uncommitted': ['not committed', '未提交'],
  'pill.unavailable': ['unavailable', '不可用'],
  pending: ['Not yet committed', '尚未提交'],
  'pending.why': [
    'It can be recalled already. At the limit, or after a pause, it is committed and distilled into memories.',
    '这些内容已可被召回。达到上限或闲置一段时间后会提交，并提炼为记忆。',
  ],
  'pending.off': ['It can be recalled already. Distilling is switched off.', '这些内容已可被召回。提炼已关闭。'],
  'pending.none': ['Nothing of this conversation is kept.', '本对话尚无内容被保存。'],
  commit: ['Commit {number}', '提交 {number}'],
  'commit.now': ['Commit now', '立即提交'],
  commits: ['{count} commits', '{count} 次提交'],
  'commits.one': ['1 commit', '1 次提交'],
  'commits.all': ['Show all {count}', '显示全部 {count} 次'],
  'commits.fewer': ['Show the last three', '只显示最近三次'],
  'state.held': ['imported', '已导入'],
  'state.waiting': ['waiting for a model', '等待模型'],
  'state.running': ['distilling', '提炼中'],
  'state.kept': ['kept', '已记住'],
  'state.nothing': ['nothing to keep', '无需记住'],
  'state.failed': ['failed', '失败'],
  'state.undone': ['undone', '已撤销'],
  'failed.at': ['Failed {time}', '失败于 {time}'],
  'failed.took': ['took {duration}', '耗时 {duration}'],
  'failed.again': ['next try {time}', '下次重试 {time}'],
  'change.added': ['added', '新增'],
  'change.changed': ['changed', '修改'],
  'change.removed': ['removed', '移除'],

  recall: ['Memory recall', '记忆召回'],
}

export const [en, zh] = [0, 1].map((n) =>
  Object.fromEntries(Object.entries(WORDS).map(([key, said]) => [key, said[n]])),
)
